#include "common/theme.h"

#include "tiers/tier.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QPainter>
#include <QPalette>
#include <QStyleFactory>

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

QString styleSheetOf(const Theme& colours)
{
    loadResources();
    QFile file(":/style.qss");
    QString sheet = file.open(QFile::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
    const std::map<QString, QColor> names{
        {"@surface", colours.surface}, {"@bar", colours.bar},           {"@line", colours.line},
        {"@text", colours.text},       {"@muted", colours.muted},       {"@faint", colours.faint},
        {"@accent", colours.accent},   {"@onAccent", colours.onAccent}, {"@selection", colours.selection},
        {"@notice", colours.notice},   {"@failure", colours.failure}};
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
        QApplication::setStyle(QStyleFactory::create("Fusion"));
        if (QFont font = QApplication::font(); QFontDatabase::hasFamily("Inter")) {
            font.setFamily("Inter");
            font.setPointSizeF(std::clamp(font.pointSizeF(), 9.5, 24.0));
            QApplication::setFont(font);
        }
        return isDark;
    }();
    currentTheme() = appearance == Appearance::Dark || (appearance == Appearance::System && systemIsDark)
        ? darkTheme()
        : lightTheme();
    QApplication::setPalette(paletteOf(theme()));
    qApp->setStyleSheet(styleSheetOf(theme()));
}

QColor colourOf(const Tier* tier)
{
    static const std::map<std::string_view, QRgb> colours{
        {"F16", 0xC3CAD5},     {"fp16", 0xC3CAD5},   {"BF16", 0x76808F},   {"Q8_0", 0x2F7FC1},    {"q8", 0x56B4E9},
        {"Q6_K", 0x56B4E9},    {"Q5_1", 0x8FD6C0},   {"Q5_K", 0x10A37A},   {"Q5_0", 0x62BF8E},    {"Q4_1", 0xC9C63C},
        {"q4z", 0xE8D84A},     {"Q4_K", 0xE69F00},   {"q4", 0xE69F00},     {"IQ4_NL", 0xC98F4B},  {"Q4_0", 0xF2C572},
        {"nvfp4", 0x7FA83A},   {"IQ4_XS", 0xE8D84A}, {"MXFP4", 0xA38A2B},  {"Q3_K", 0xD55E00},    {"IQ3_S", 0xEC8763},
        {"IQ3_XXS", 0xB04A3A}, {"Q2_K", 0xCC79A7},   {"IQ2_S", 0xE3A5C8},  {"IQ2_XS", 0xB0558B},  {"IQ2_XXS", 0x8E3F70},
        {"TQ2_0", 0xB39DE8},   {"IQ1_M", 0x9A6FB8},  {"TQ1_0", 0x6F5BB5},  {"ternary", 0x8F6BDB}, {"IQ1_S", 0x7A4E96},
        {"Q1_0", 0x5A5494},    {"Q2_0", 0xC98BC4},   {"F8_E4M3", 0x5F9EB8}};
    const auto found = tier ? colours.find(tier->name) : colours.end();
    return {found == colours.end() ? 0x9AA3B0 : found->second};
}

QColor inkOn(const QColor& colour)
{
    return qGray(colour.rgb()) > 120 ? QColor(0x111827) : QColor(Qt::white);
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
