#include "common/theme.h"
#include "report/colours.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QPainter>
#include <QPalette>

#include <QProxyStyle>
#include <map>

static void loadResources()
{
    Q_INIT_RESOURCE(resources);
}

namespace tierscope::ui {
namespace {

Theme lightTheme()
{
    return {false,    0xFFFFFF, 0xF3F4F6, 0xF6F7F9, 0xD9DDE3, 0x1B2433, 0x5B6575,
            0x9AA3B0, 0x1D4ED8, 0xFFFFFF, 0xDBE5FD, 0xFDF6E0, 0xB42318};
}

Theme darkTheme()
{
    return {true,     0x171A20, 0x20242C, 0x1E222A, 0x363C48, 0xE6E9EF, 0x9DA6B5,
            0x687181, 0x6C9BFF, 0x0C1322, 0x283A61, 0x352F1C, 0xFF8F85};
}

Theme& currentTheme()
{
    static Theme current = lightTheme();
    return current;
}

QPalette paletteOf(const Theme& colours)
{
    QPalette palette(colours.bar, colours.surface);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::HighlightedText,
                            QPalette::ToolTipText}) {
        palette.setColor(role, colours.text);
        palette.setColor(QPalette::Disabled, role, colours.faint);
    }
    palette.setColor(QPalette::Base, colours.surface);
    palette.setColor(QPalette::AlternateBase, colours.band);
    palette.setColor(QPalette::ToolTipBase, colours.surface);
    palette.setColor(QPalette::Highlight, colours.selection);
    palette.setColor(QPalette::PlaceholderText, colours.faint);
    palette.setColor(QPalette::Link, colours.accent);
    return palette;
}

/// Fusion, with message boxes' icons in the theme's colours.
class FlatStyle : public QProxyStyle {
public:
    FlatStyle()
        : QProxyStyle("Fusion")
    {
    }

    QIcon standardIcon(StandardPixmap icon, const QStyleOption* option, const QWidget* widget) const override
    {
        const bool warns = icon == SP_MessageBoxWarning || icon == SP_MessageBoxCritical;
        if (!warns && icon != SP_MessageBoxQuestion && icon != SP_MessageBoxInformation)
            return QProxyStyle::standardIcon(icon, option, widget);
        QPixmap pixmap(128, 128);
        pixmap.fill(Qt::transparent);
        QPainter painter(&pixmap);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(warns ? theme().failure : theme().accent, 7));
        painter.drawEllipse(20, 20, 88, 88);
        QFont font = QApplication::font();
        font.setPixelSize(58);
        font.setWeight(QFont::DemiBold);
        painter.setFont(font);
        painter.drawText(pixmap.rect(), Qt::AlignCenter, warns ? "!" : icon == SP_MessageBoxQuestion ? "?" : "i");
        return {pixmap};
    }
};

QString styleSheetOf(const Theme& colours)
{
    loadResources();
    QFile file(":/style.qss");
    QString sheet = file.open(QFile::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
    const std::map<QString, QColor> names{
        {"@surface", colours.surface}, {"@bar", colours.bar},           {"@line", colours.line},
        {"@text", colours.text},       {"@muted", colours.muted},       {"@faint", colours.faint},
        {"@accent", colours.accent},   {"@onAccent", colours.onAccent}, {"@selection", colours.selection},
        {"@notice", colours.notice},   {"@band", colours.band},         {"@failure", colours.failure}};
    for (const auto& [name, colour] : names)
        sheet.replace(name, colour.name());
    return sheet;
}

} // namespace

QColor blend(const QColor& from, const QColor& to, double share)
{
    const auto mix = [share](float start, float end) {
        return start + (end - start) * static_cast<float>(std::clamp(share, 0.0, 1.0));
    };
    return QColor::fromRgbF(mix(from.redF(), to.redF()), mix(from.greenF(), to.greenF()),
                            mix(from.blueF(), to.blueF()));
}

QColor Theme::heat(double position) const
{
    const QColor middle(isDark ? 0x242932 : 0xF1F3F2);
    const QColor warm(isDark ? 0x594719 : 0xFAE3A8);
    if (position < 0)
        return blend(middle, QColor(isDark ? 0x173F63 : 0xB5D8F0), -position);
    return position < 0.5 ? blend(middle, warm, 2 * position)
                          : blend(warm, QColor(isDark ? 0x93460F : 0xF5A462), 2 * position - 1);
}

const Theme& theme()
{
    return currentTheme();
}

void applyAppearance(Appearance appearance)
{
    // Qt 6.4 has no colour scheme to ask for, so the desktop's own palette tells, before it is replaced.
    static const bool systemIsDark = [] {
        const bool isDark = QApplication::palette().color(QPalette::Window).lightness() < 128;
        QApplication::setStyle(new FlatStyle);
        return isDark;
    }();
    currentTheme() = appearance == Appearance::Dark || (appearance == Appearance::System && systemIsDark)
        ? darkTheme()
        : lightTheme();
    QApplication::setPalette(paletteOf(theme()));
    qApp->setStyleSheet(styleSheetOf(theme()));
    // Last, since a style brings back the desktop's fonts for menus and lists.
    if (QFont font = QApplication::font(); QFontDatabase::hasFamily("Inter")) {
        font.setFamily("Inter");
        font.setPointSizeF(std::clamp(font.pointSizeF(), 9.5, 24.0));
        QApplication::setFont(font);
    }
}

QColor Theme::ramp(double position) const
{
    return {rampAt(position, isDark)};
}

QColor colourOf(const Tier* tier)
{
    return {rgbOf(tier)};
}

QColor inkOn(const QColor& colour)
{
    return isLight(colour.rgb() & 0xFFFFFF) ? QColor(0x111827) : QColor(Qt::white);
}

QFont scaledFont(QFont font, double factor, QFont::Weight weight)
{
    font.setPointSizeF(QFontInfo(font).pointSizeF() * factor);
    font.setWeight(weight);
    return font;
}

QIcon swatch(const QColor& colour)
{
    QPixmap pixmap(64, 64);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(colour);
    painter.drawRoundedRect(12, 12, 40, 40, 10, 10);
    return {pixmap};
}

QIcon applicationIcon()
{
    QPixmap pixmap(256, 256);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(QColor(0x1B2433));
    painter.drawRoundedRect(8, 8, 240, 240, 52, 52);
    int step = 0;
    for (const QRgb colour : {0x56B4E9U, 0x10A37AU, 0xE69F00U, 0xCC79A7U}) {
        painter.setBrush(QColor(colour));
        painter.drawRoundedRect(48, 50 + 42 * step, 160 - 38 * step, 30, 10, 10);
        ++step;
    }
    return {pixmap};
}

} // namespace tierscope::ui
