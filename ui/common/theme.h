#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>

namespace tierscope {
struct Tier;
}

namespace tierscope::ui {

enum class Appearance : uint8_t { System, Light, Dark };

struct Theme {
    bool isDark = false;
    QColor surface;
    QColor bar;
    QColor band;
    QColor line;
    QColor text;
    QColor muted;
    QColor faint;
    QColor accent;
    QColor onAccent;
    QColor selection;
    QColor notice;
    QColor failure;

    /// From -1 (blue, less error) through 0 to 1 (orange, more). Safe for colour blindness, and text stays readable.
    QColor heat(double position) const;
    /// From 0 to 1, for a figure that has no middle.
    QColor ramp(double position) const;
};

const Theme& theme();
/// Sets the application's style, font and palette. Widgets get a PaletteChange event.
void applyAppearance(Appearance appearance);

/// Cool for many bits and warm for few. Grey for plain floats, and for null.
QColor colourOf(const Tier* tier);
/// Black or white, whichever reads better on the colour.
QColor inkOn(const QColor& colour);
QColor blend(const QColor& from, const QColor& to, double share);
QFont scaledFont(QFont font, double factor, QFont::Weight weight = QFont::Normal);
QIcon swatch(const QColor& colour);
QIcon applicationIcon();

} // namespace tierscope::ui
