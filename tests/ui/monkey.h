#pragma once

#include "ui/driver.h"

#include <QMenuBar>
#include <QSlider>

#include <deque>
#include <random>

namespace tierscope::testing {

/// A user who clicks, types and opens at random, and answers or dismisses whatever comes up. Every path that it gives
/// is in its own folder, it types nothing into a path or a setting, and it declines every download.
class Monkey {
public:
    Monkey(Driver& user, uint32_t seed, std::filesystem::path folder, std::vector<std::filesystem::path> inputs)
        : m_user(user)
        , m_random(seed)
        , m_folder(std::move(folder))
        , m_inputs(std::move(inputs))
    {
    }

    /// One click, key or answer. If that runs a dialog's event loop, the next step has to come from within it.
    void step()
    {
        QWidget* top = Driver::topmost();
        if (auto* menu = qobject_cast<QMenu*>(top))
            return workMenu(*menu);
        if (auto* files = qobject_cast<QFileDialog*>(top))
            return workFileDialog(*files);
        if (auto* box = qobject_cast<QMessageBox*>(top))
            return workMessageBox(*box);
        if (auto* dialog = qobject_cast<QDialog*>(top))
            return workDialog(*dialog);
        if (top)
            return workList(*top);
        workWindow();
    }

    /// Called just before "Discard" is clicked.
    std::function<void()> onDiscard;

    QString lastSteps() const { return QStringList(m_log.begin(), m_log.end()).join('\n'); }

private:
    /// The standard distributions differ between libraries, and a seed should mean the same everywhere.
    int below(qsizetype count) { return static_cast<int>(m_random() % static_cast<uint32_t>(count)); }
    bool chance(int percent) { return below(100) < percent; }

    template <typename List>
    auto oneOf(const List& list)
    {
        return *std::next(list.begin(), below(std::ssize(list)));
    }

    template <typename Item>
    Item oneOf(std::initializer_list<Item> list)
    {
        return list.begin()[below(std::ssize(list))];
    }

    void log(const QString& line)
    {
        m_log.push_back(line);
        if (m_log.size() > 25)
            m_log.pop_front();
    }

    template <typename Widget>
    static QList<Widget*> usable(const QWidget& parent)
    {
        QList<Widget*> widgets = parent.findChildren<Widget*>();
        widgets.removeIf([&](const QWidget* widget) {
            return !widget->isVisible() || !widget->isEnabled() || widget->rect().isEmpty()
                || (widget->window() != parent.window() && widget->window()->windowType() == Qt::Dialog);
        });
        return widgets;
    }

    QPoint placeIn(const QWidget& widget)
    {
        const int x = below(std::max(widget.width(), 1));
        return {x, below(std::max(widget.height(), 1))};
    }

    void click(QWidget& widget, QPoint place = {}, Qt::KeyboardModifiers modifiers = {})
    {
        log(QString("click %1 %2 at %3,%4")
                .arg(widget.metaObject()->className(), widget.objectName())
                .arg(place.x())
                .arg(place.y()));
        QTest::mouseClick(&widget, Qt::LeftButton, modifiers, place);
    }

    void press(QWidget& widget, QKeyCombination keys)
    {
        log("press " + QKeySequence(keys).toString() + " in " + widget.objectName());
        QTest::keyClick(&widget, keys.key(), keys.keyboardModifiers());
    }

    std::filesystem::path outputPath()
    {
        const int number = below(3);
        return m_folder / (std::to_string(number) + oneOf({"", ".json", ".json", ".txt", ".md", ".pdf", ".gguf"}));
    }

    /// A model, a plan, a file of another kind, or one that an earlier step wrote.
    std::filesystem::path inputPath()
    {
        std::vector<std::filesystem::path> written(std::filesystem::directory_iterator(m_folder), {});
        std::ranges::sort(written);
        return written.empty() || chance(75) ? oneOf(m_inputs) : oneOf(written);
    }

    void workMenu(QMenu& menu)
    {
        QList<QAction*> actions = menu.actions();
        actions.removeIf([](const QAction* action) {
            return action->isSeparator() || !action->isVisible() || action->text() == "&Quit";
        });
        if (actions.isEmpty() || chance(15))
            return press(menu, Qt::Key_Escape);
        QAction* action = oneOf(actions);
        log("choose " + action->text());
        menu.setActiveAction(action);
        if (!action->menu())
            press(menu, action->isEnabled() ? Qt::Key_Return : Qt::Key_Escape);
    }

    void workList(QWidget& popup)
    {
        auto* list = popup.findChild<QAbstractItemView*>();
        if (!list || list->model()->rowCount() == 0 || chance(10)) {
            popup.close();
            return;
        }
        list->setCurrentIndex(list->model()->index(below(list->model()->rowCount()), 0));
        press(*list, list->currentIndex().flags().testFlag(Qt::ItemIsEnabled) ? Qt::Key_Enter : Qt::Key_Escape);
    }

    void workFileDialog(QFileDialog& dialog)
    {
        if (chance(20))
            return press(dialog, Qt::Key_Escape);
        const bool saves = dialog.acceptMode() == QFileDialog::AcceptSave;
        // Now and then it tries to write over a model.
        std::filesystem::path path =
            saves ? (chance(95) ? outputPath() : m_user.document().model().source().path()) : inputPath();
        if (dialog.fileMode() == QFileDialog::Directory)
            path = m_folder;
        log("give " + ui::pathText(path));
        dialog.findChild<QLineEdit*>("fileNameEdit")->setText(ui::pathText(path));
        click(*dialog.findChild<QDialogButtonBox*>()->buttons().front());
    }

    void workMessageBox(QMessageBox& box)
    {
        const QList<QAbstractButton*> buttons = box.buttons();
        QAbstractButton* discard = box.button(QMessageBox::Discard);
        QAbstractButton* button = discard && chance(50) ? discard : oneOf(buttons);
        log("answer " + button->text() + " to " + box.text());
        if (button == discard)
            onDiscard();
        click(*button);
    }

    /// The export and the settings.
    void workDialog(QDialog& dialog)
    {
        auto* path = dialog.findChild<QLineEdit*>("exportPath");
        auto* start = dialog.findChild<QPushButton*>("startExport");
        if (chance(8))
            return press(dialog, Qt::Key_Escape);
        if (path && path->isEnabled() && !path->text().startsWith(ui::pathText(m_folder))) {
            path->setText(ui::pathText(outputPath()) + "x");
            return press(*path, Qt::Key_Backspace);
        }
        if (start && start->isVisible() && start->isEnabled() && chance(70))
            return click(*start);
        // A folder would open in another program, and a set-up would download.
        if (QPushButton* button = oneOf(usable<QPushButton>(dialog));
            chance(25) && button->objectName() != "showInFolder" && button->objectName() != "setUp")
            click(*button);
    }

    void typeIntoField()
    {
        QList<QLineEdit*> fields = usable<QLineEdit>(m_user.window);
        if (fields.isEmpty())
            return;
        QLineEdit& field = *oneOf(fields);
        const QString text = field.objectName() == "goal"
            ? oneOf({"4.5 bpw", "3 bpw", "9 bpw", "1 kB", "1 GB", "-1", ""})
            : oneOf({"", "", "", "ffn", "*attn*", "0-1", "1", "(", "<b>&", "MLP up", "blk.[01]"});
        log("type " + text + " in " + field.objectName());
        field.selectAll();
        QTest::keyClick(&field, Qt::Key_Backspace);
        QTest::keyClicks(&field, text);
        press(field, Qt::Key_Enter);
    }

    /// Plots, lists, headers, tabs and sliders.
    void pointAnywhere()
    {
        const QPoint inWindow = placeIn(m_user.window);
        QWidget* widget = m_user.window.childAt(inWindow);
        if (!widget || !widget->isEnabled())
            return;
        const QPoint place = widget->mapFrom(&m_user.window, inWindow);
        const int kind = below(10);
        if (kind < 7)
            return click(*widget, place);
        log(QString("gesture %1 on %2").arg(kind).arg(widget->objectName()));
        if (kind == 7) {
            Driver::rightClick(*widget, place);
        } else if (kind == 8) {
            QHelpEvent hover(QEvent::ToolTip, place, widget->mapToGlobal(place));
            QApplication::sendEvent(widget, &hover);
        } else {
            QWheelEvent wheel(place, widget->mapToGlobal(place), {}, {0, oneOf({-240, 240})}, {}, {}, Qt::NoScrollPhase,
                              false);
            QApplication::sendEvent(widget, &wheel);
        }
    }

    /// Whichever of the overview and the experts is on show.
    void workMap(ui::HeatMap& map)
    {
        const QPoint place = placeIn(map);
        const int kind = below(10);
        log(QString("gesture %1 on %2").arg(kind).arg(map.objectName()));
        if (kind < 3)
            Driver::drag(map, place, placeIn(map));
        else if (kind < 4)
            Driver::doubleClick(map, place);
        else if (kind < 5)
            QTest::mouseMove(&map, place);
        else if (kind < 6)
            click(map, place, oneOf({Qt::ShiftModifier, Qt::ControlModifier}));
        else
            press(map,
                  oneOf<QKeyCombination>({Qt::Key_Up, Qt::Key_Down, Qt::Key_Left, Qt::Key_Right, Qt::Key_Enter,
                                          Qt::Key_1, Qt::Key_9, Qt::Key_Minus, Qt::SHIFT | Qt::Key_Right,
                                          Qt::CTRL | Qt::Key_A, Qt::CTRL | Qt::Key_C}));
    }

    void workMainView()
    {
        if (chance(8))
            return press(m_user.window, Qt::Key_F2);
        if (const QList<ui::HeatMap*> maps = usable<ui::HeatMap>(m_user.window); !maps.isEmpty())
            return workMap(*oneOf(maps));
        ui::MatrixView& matrix = m_user.matrix();
        if (chance(10))
            return Driver::doubleClick(*matrix.viewport(), placeIn(*matrix.viewport()));
        if (chance(50)) {
            const QPoint place = placeIn(*matrix.viewport());
            return click(*matrix.viewport(), place,
                         oneOf({Qt::NoModifier, Qt::NoModifier, Qt::ShiftModifier, Qt::ControlModifier}));
        }
        press(
            matrix,
            oneOf<QKeyCombination>({Qt::Key_Up, Qt::Key_Down, Qt::Key_Left, Qt::Key_Right, Qt::Key_End, Qt::Key_Enter,
                                    Qt::Key_0, Qt::Key_1, Qt::Key_4, Qt::Key_9, Qt::Key_Plus, Qt::Key_Minus, Qt::Key_P,
                                    Qt::Key_S, Qt::SHIFT | Qt::Key_Down, Qt::CTRL | Qt::Key_A, Qt::CTRL | Qt::Key_C}));
    }

    template <typename Widget>
    void clickAny(bool atCentre)
    {
        if (const QList<Widget*> widgets = usable<Widget>(m_user.window); !widgets.isEmpty()) {
            Widget& widget = *oneOf(widgets);
            click(widget, atCentre ? QPoint() : placeIn(widget));
        }
    }

    void workWindow()
    {
        ui::MainWindow& window = m_user.window;
        if (!window.isActiveWindow()) {
            for (const char* name : {"keys", "manual"}) {
                for (QWidget* help : window.findChildren<QWidget*>(name))
                    help->close();
            }
            return window.activateWindow();
        }
        const int roll = below(100);
        if (roll < 30) {
            workMainView();
        } else if (roll < 42) {
            press(window, chance(65) ? Qt::CTRL | Qt::Key_Z : Qt::CTRL | Qt::Key_Y);
        } else if (roll < 56) {
            clickAny<QAbstractButton>(true);
        } else if (roll < 63) {
            clickAny<QComboBox>(true);
        } else if (roll < 69) {
            clickAny<QTabBar>(false);
        } else if (roll < 71) {
            clickAny<QSlider>(false);
        } else if (roll < 76) {
            typeIntoField();
        } else if (roll < 92) {
            pointAnywhere();
        } else if (roll < 94) {
            QMenuBar& bar = *window.menuBar();
            click(bar, bar.actionGeometry(oneOf(bar.actions())).center());
        } else if (roll < 98) {
            press(
                window,
                Qt::CTRL
                    | oneOf({Qt::Key_S, Qt::Key_E, Qt::Key_T, Qt::Key_M, Qt::Key_H, Qt::Key_R, Qt::Key_I, Qt::Key_2}));
        } else {
            const QString path = ui::pathText(inputPath());
            log("open " + path);
            window.open(path);
        }
    }

    Driver& m_user;
    std::mt19937 m_random;
    std::filesystem::path m_folder;
    std::vector<std::filesystem::path> m_inputs;
    std::deque<QString> m_log;
};

} // namespace tierscope::testing
