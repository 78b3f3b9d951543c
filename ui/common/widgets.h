#pragma once

#include "platform/system.h"

#include <QComboBox>
#include <QLabel>

#include <filesystem>

class QActionGroup;
class QLineEdit;
class QPushButton;
class QToolButton;

namespace tierscope::ui {

inline QString qs(std::string_view text)
{
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}

/// These stand in for toStdString(), which does not link where Qt was built with another C++ library.
inline std::string bytesOf(const QByteArray& bytes)
{
    return {bytes.begin(), bytes.end()};
}

inline std::string utf8Of(const QString& text)
{
    return bytesOf(text.toUtf8());
}

/// Its name, and where its settings go. Call it before the application is made.
void prepareApplication();

QString pathText(const std::filesystem::path& path);
std::filesystem::path pathOf(const QString& text);
/// As this system writes them, such as ⌘Z for "Ctrl+Z".
QString keyText(const char* keys);
QString joinedLines(const std::vector<std::string>& lines);
QString capitalised(QString text);
/// "blk.0.ffn_up" for "blk.0.ffn_up.weight".
QString withoutWeight(std::string_view label);
/// "91,200,512 bytes"
QString exactBytes(uint64_t bytes);

/// Qt takes a tooltip for HTML if it looks like it. This shows any text as it is, with an optional bold first line.
QString plainTooltip(const QString& text, const QString& title = {});

enum class Tone : uint8_t { Normal, Muted, Heading, Failure };

/// A label that never takes its text for HTML.
QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Normal);
/// The same, wrapped and selectable.
QLabel* makeParagraph(const QString& text = {}, Tone tone = Tone::Normal);
void setTone(QLabel* label, Tone tone);

enum class Look : uint8_t { Primary, Flat, Compact, Chip };

/// Has the style sheet draw a control so. For a widget that has not been shown yet.
void setLook(QWidget* widget, Look look);

/// Sets the name that tests find a widget by, and the one that screen readers say.
template <typename Widget>
Widget* named(Widget* widget, const char* name, const QString& spoken)
{
    widget->setObjectName(name);
    widget->setAccessibleName(spoken);
    return widget;
}

/// Its menu is filled afresh each time that it opens.
void giveMenu(QToolButton& button, const std::function<void(QMenu&)>& fill);
QToolButton* makeMenuButton(const QString& text, const char* name, const std::function<void(QMenu&)>& fill);
/// A compact push button, whose tooltip is what is spoken.
QPushButton* makeCompactButton(const QString& text, const char* name, const QString& spoken);
/// Asks for a folder and puts it in the field. False if the user cancels.
bool browseForFolder(QLineEdit& field);
/// A label of one line that takes whatever width is left, and ends in an ellipsis where that is too little.
QLabel* makeCaption(const char* name, const QString& spoken, Tone tone = Tone::Muted);
void setCaption(QLabel& caption, const QString& text);
/// An item with a check mark.
QAction* addChoice(QMenu& menu, const QString& text, bool isChecked, const std::function<void()>& choose,
                   QActionGroup* group = nullptr);

/// A combo box that draws its own arrow, which a style sheet can only take from an image file.
class Choice : public QComboBox {
public:
    explicit Choice(const QStringList& items = {});

protected:
    void paintEvent(QPaintEvent* event) override;
};

void drawArrow(QPainter& painter, QPointF centre, Qt::ArrowType direction, const QColor& colour);

} // namespace tierscope::ui
