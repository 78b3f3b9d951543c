#include "common/widgets.h"

#include "common/theme.h"

#include <QActionGroup>
#include <QCoreApplication>
#include <QDir>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPainter>
#include <QPushButton>
#include <QSettings>
#include <QStyle>
#include <QToolButton>

namespace tierscope::ui {

void prepareApplication()
{
    QCoreApplication::setOrganizationName("tierscope");
    QCoreApplication::setApplicationName("tierscope");
    QCoreApplication::setApplicationVersion(TIERSCOPE_VERSION);
#ifdef Q_OS_WIN
    // Beside the other settings, and not in the registry.
    QSettings::setDefaultFormat(QSettings::IniFormat);
    QSettings::setPath(QSettings::IniFormat, QSettings::UserScope, pathText(settingsFolder().parent_path()));
    // Without this, Qt 6.4 gives a light palette on a dark desktop.
    if (qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM"))
        qputenv("QT_QPA_PLATFORM", "windows:darkmode=2");
#endif
}

QString pathText(const std::filesystem::path& path)
{
    return qs(path.string());
}

std::filesystem::path pathOf(const QString& text)
{
    // Qt's dialogs give "C:/" on Windows. A Hub name keeps its slashes.
    return utf8Of(text.indexOf(':') == 1 ? QDir::toNativeSeparators(text) : text);
}

QString keyText(const char* keys)
{
    return QKeySequence(keys).toString(QKeySequence::NativeText);
}

QString joinedLines(const std::vector<std::string>& lines)
{
    QStringList list;
    for (const std::string& line : lines)
        list.append(qs(line));
    return list.join('\n');
}

QString capitalised(QString text)
{
    return text.replace(0, 1, text.left(1).toUpper());
}

QString withoutWeight(std::string_view label)
{
    return qs(label.ends_with(".weight") ? label.substr(0, label.rfind('.')) : label);
}

QString exactBytes(uint64_t bytes)
{
    return QObject::tr("%1 bytes").arg(QLocale(QLocale::English).toString(static_cast<qulonglong>(bytes)));
}

QString plainTooltip(const QString& text, const QString& title)
{
    const QString heading = title.isEmpty() ? QString() : "<b>" + title.toHtmlEscaped() + "</b><br>";
    // Qt wraps rich tooltips very narrow, which suits only a long one.
    const bool wraps = std::ranges::any_of(text.split('\n'), [](const QString& line) { return line.size() > 80; });
    return QString(wraps ? "<p>" : "<p style='white-space:pre'>") + heading + text.toHtmlEscaped().replace('\n', "<br>")
        + "</p>";
}

void setTone(QLabel* label, Tone tone)
{
    static constexpr std::array names{"", "muted", "heading", "failure"};
    label->setProperty("tone", names[static_cast<size_t>(tone)]);
    if (label->testAttribute(Qt::WA_WState_Polished))
        label->style()->polish(label);
}

void setLook(QWidget* widget, Look look)
{
    static constexpr std::array names{"primary", "flat", "compact", "chip"};
    widget->setProperty(names[static_cast<size_t>(look)], true);
}

QLabel* makeLabel(const QString& text, Tone tone)
{
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    setTone(label, tone);
    return label;
}

QLabel* makeParagraph(const QString& text, Tone tone)
{
    QLabel* label = makeLabel(text, tone);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    // A long name without spaces must not widen the panel.
    label->setMinimumWidth(1);
    return label;
}

QPushButton* makeCompactButton(const QString& text, const char* name, const QString& spoken)
{
    auto* button = named(new QPushButton(text), name, spoken);
    button->setToolTip(plainTooltip(spoken + '.'));
    setLook(button, Look::Compact);
    return button;
}

bool browseForFolder(QLineEdit& field)
{
    const QString path = QFileDialog::getExistingDirectory(field.window(), field.accessibleName(), field.text());
    if (!path.isEmpty())
        field.setText(QDir::toNativeSeparators(path));
    return !path.isEmpty();
}

QLabel* makeCaption(const char* name, const QString& spoken, Tone tone)
{
    class Caption : public QLabel {
    protected:
        void paintEvent(QPaintEvent* /*event*/) override
        {
            QPainter(this).drawText(contentsRect(),
                                    static_cast<int>(alignment() & Qt::AlignHorizontal_Mask) | Qt::AlignVCenter
                                        | Qt::TextSingleLine,
                                    fontMetrics().elidedText(text(), Qt::ElideRight, contentsRect().width()));
        }
    };
    QLabel* caption = named(new Caption, name, spoken);
    caption->setTextFormat(Qt::PlainText);
    caption->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    setTone(caption, tone);
    return caption;
}

void setCaption(QLabel& caption, const QString& text)
{
    caption.setText(QString(text).replace('\n', ' '));
    caption.setToolTip(text.isEmpty() ? QString() : plainTooltip(text));
}

QAction* addChoice(QMenu& menu, const QString& text, bool isChecked, const std::function<void()>& choose,
                   QActionGroup* group)
{
    QAction* action = menu.addAction(text, &menu, choose);
    action->setCheckable(true);
    action->setChecked(isChecked);
    action->setActionGroup(group);
    return action;
}

void giveMenu(QToolButton& button, const std::function<void(QMenu&)>& fill)
{
    auto* menu = new QMenu(&button);
    menu->setToolTipsVisible(true);
    button.setPopupMode(QToolButton::InstantPopup);
    button.setMenu(menu);
    QObject::connect(menu, &QMenu::aboutToShow, menu, [menu, fill] {
        menu->clear();
        fill(*menu);
    });
}

QToolButton* makeMenuButton(const QString& text, const char* name, const std::function<void(QMenu&)>& fill)
{
    auto* button = named(new QToolButton, name, text);
    button->setText(text + " ▾");
    giveMenu(*button, fill);
    return button;
}

Choice::Choice(const QStringList& items)
{
    addItems(items);
    setSizeAdjustPolicy(AdjustToContents);
    setMaxVisibleItems(30);
}

void Choice::paintEvent(QPaintEvent* event)
{
    QComboBox::paintEvent(event);
    QPainter painter(this);
    drawArrow(painter, {width() - 11.0, height() / 2.0}, Qt::DownArrow, isEnabled() ? theme().muted : theme().faint);
}

void drawArrow(QPainter& painter, QPointF centre, Qt::ArrowType direction, const QColor& colour)
{
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(colour);
    painter.translate(centre);
    painter.rotate(direction == Qt::RightArrow ? -90 : 180 * int{direction == Qt::UpArrow});
    painter.drawPolygon(QPolygonF{{-3.5, -2}, {3.5, -2}, {0, 3}});
    painter.restore();
}

} // namespace tierscope::ui
