#pragma once

#include "common/widgets.h"
#include "gguf/write/sample.h"
#include "matrix/matrix_view.h"
#include "overview/heat_map.h"
#include "storage/settings.h"
#include "support/suites.h"
#include "window/main_window.h"

#include <QAbstractItemModelTester>
#include <QApplication>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>
#include <QTabWidget>

namespace tierscope::testing {

/// A generated model of two layers, in a folder of its own.
inline std::filesystem::path smallModel(const char* name)
{
    auto path = scratchFolder() / name;
    gguf::writeSample(path, {.layers = 2, .width = 256, .mlpWidth = 256, .vocabulary = 320});
    return path;
}

/// Works the real window as a user does, by clicks and keys. A step that cannot be done throws.
class Driver {
public:
    /// A window that starts with a question does not become active.
    explicit Driver(bool activates = true)
    {
        window.resize(1366, 768);
        window.show();
        if (activates)
            activate();
    }

    static void forgetSettings() { QSettings().clear(); }

    static void waitFor(const std::function<bool()>& condition, const char* what)
    {
        if (!QTest::qWaitFor(condition, 60'000))
            throw std::runtime_error(std::string("Gave up waiting for ") + what);
    }

    /// The menu or modal dialog that takes the user's input, if any.
    static QWidget* topmost()
    {
        QWidget* popup = QApplication::activePopupWidget();
        return popup ? popup : QApplication::activeModalWidget();
    }

    void activate()
    {
        window.activateWindow();
        // On Windows, isActiveWindow() is true before Qt has given a widget the focus.
        waitFor([this] { return QApplication::activeWindow() == &window; }, "the window");
    }

    template <typename Widget = QWidget>
    Widget& find(const char* name)
    {
        for (auto* widget : window.findChildren<Widget*>(name)) {
            if (widget->isVisible())
                return *widget;
        }
        throw std::runtime_error(std::string("Nothing visible is called ") + name);
    }

    QString text(const char* name) { return find<QLabel>(name).text(); }
    void click(const char* name) { QTest::mouseClick(&find(name), Qt::LeftButton); }
    void press(Qt::Key key, Qt::KeyboardModifiers modifiers = {})
    {
        QTest::keyClick(window.focusWidget(), key, modifiers);
    }

    /// QTest's right click does not make the context menu event that a window system would.
    static void rightClick(QWidget& widget, QPoint place)
    {
        QTest::mouseClick(&widget, Qt::RightButton, {}, place);
        QContextMenuEvent event(QContextMenuEvent::Mouse, place, widget.mapToGlobal(place));
        QApplication::sendEvent(&widget, &event);
    }

    void type(const char* name, const QString& text)
    {
        QTest::keyClick(&find(name), Qt::Key_A, Qt::ControlModifier);
        QTest::keyClick(&find(name), Qt::Key_Backspace);
        QTest::keyClicks(&find(name), text);
    }

    /// Opens the list, walks to the item and takes it.
    void choose(const char* name, const QString& item, bool activates = true)
    {
        auto& box = find<QComboBox>(name);
        QTest::mouseClick(&box, Qt::LeftButton);
        QTest::keyClick(box.view(), Qt::Key_Home);
        for (int step = 0; step < box.count() && box.view()->currentIndex().row() < box.findText(item); ++step)
            QTest::keyClick(box.view(), Qt::Key_Down);
        QTest::keyClick(box.view(), Qt::Key_Enter);
        if (activates)
            activate();
    }

    /// Runs `respond` on each of the modal widgets or menus that `trigger` brings up.
    template <typename Popup>
    void answer(const std::function<void()>& trigger, const std::function<void(Popup&)>& respond, size_t count = 1)
    {
        QTimer poll;
        QObject::connect(&poll, &QTimer::timeout, [&] {
            if (auto* popup = qobject_cast<Popup*>(topmost())) {
                if (--count == 0)
                    poll.stop();
                respond(*popup);
            }
        });
        poll.start(10);
        trigger();
        waitFor([&] { return count == 0; }, "a dialog");
        if (window.isVisible() && !QApplication::activeModalWidget())
            activate();
    }

    /// Waits for the dialog to state this cost, and presses a button.
    void answerSetUp(
        const std::function<void()>& trigger, const char* cost, const char* button,
        const std::function<void(QDialog&)>& fillIn = [](QDialog&) { })
    {
        answer<QDialog>(trigger, [&](QDialog& dialog) {
            QTRY_VERIFY(dialog.findChild<QLabel*>("setUpCost")->text().contains(cost));
            fillIn(dialog);
            QTest::mouseClick(dialog.findChild<QAbstractButton*>(button), Qt::LeftButton);
        });
    }

    /// Chosen, so that Best mix does not ask about a slow build.
    static void chooseLlamaOnPath()
    {
        const std::filesystem::path program = findOnPath("llama-perplexity").value_or("missing");
        writeSetting(kLlamaCppSetting, std::filesystem::absolute(program).lexically_normal().parent_path().string());
        writeSetting(kLlamaArgumentsSetting, "-t 1");
    }

    void withFile(const std::filesystem::path& path, const std::function<void()>& trigger)
    {
        withFiles({path}, trigger);
    }

    void withFiles(const std::vector<std::filesystem::path>& paths, const std::function<void()>& trigger)
    {
        auto path = paths.begin();
        answer<QFileDialog>(
            trigger,
            [&](QFileDialog& dialog) {
                auto* field = dialog.findChild<QLineEdit*>("fileNameEdit");
                // Typed key by key, the path would bring up the completer, which swallows Enter.
                field->setText(ui::pathText(*path++));
                QTest::mouseClick(dialog.findChild<QDialogButtonBox*>()->buttons().front(), Qt::LeftButton);
                if (dialog.isVisible()) {
                    dialog.reject();
                    QFAIL(qPrintable("The file dialog did not take " + field->text()));
                }
            },
            paths.size());
    }

    void fromMenu(const QString& item, const std::function<void()>& trigger)
    {
        answer<QMenu>(trigger, [&](QMenu& menu) {
            for (QAction* action : menu.actions()) {
                if (action->text().remove('&').section('\t', 0, 0) == item)
                    return QTest::mouseClick(&menu, Qt::LeftButton, {}, menu.actionGeometry(action).center());
            }
            menu.close();
            QFAIL(qPrintable("The menu has no " + item));
        });
    }

    void open(const std::filesystem::path& path)
    {
        const QPointer<ui::Document> before = window.document();
        const bool hadOne = before;
        withFile(path, [this] { QTest::keyClick(&window, Qt::Key_O, Qt::ControlModifier); });
        waitFor([&] { return window.document() && (!hadOne || !before); }, "the model");
        settle();
        auto* view = window.findChild<ui::MatrixView*>();
        new QAbstractItemModelTester(&view->matrix(), view);
    }

    ui::Document& document() { return *window.document(); }
    /// Brings it to the front first.
    ui::MatrixView& matrix()
    {
        if (!window.findChild<ui::MatrixView*>()->isVisible())
            clickTab(find<QTabBar>("mainView"), "Matrix");
        return find<ui::MatrixView>("matrix");
    }

    ui::HeatMap& overview()
    {
        if (window.findChild<ui::MatrixView*>()->isVisible())
            clickTab(find<QTabBar>("mainView"), "Overview");
        return find<ui::HeatMap>("overviewMap");
    }

    QPoint placeOf(std::string_view label)
    {
        const auto& cells = overview().grid().cells;
        return overview()
            .rectOf(
                static_cast<size_t>(std::ranges::find(cells, tensor(label), &LayerGrid::Cell::tensor) - cells.begin()))
            .center();
    }

    static void drag(QWidget& widget, QPoint from, QPoint to)
    {
        QTest::mousePress(&widget, Qt::LeftButton, {}, from);
        QTest::mouseMove(&widget, to);
        QTest::mouseRelease(&widget, Qt::LeftButton, {}, to);
    }

    /// QTest's own sends the second press alone.
    static void doubleClick(QWidget& widget, QPoint place)
    {
        QTest::mouseClick(&widget, Qt::LeftButton, {}, place);
        QTest::mouseDClick(&widget, Qt::LeftButton, {}, place);
        QTest::mouseRelease(&widget, Qt::LeftButton, {}, place);
    }

    QStringList selectedLabels()
    {
        QStringList labels;
        for (const size_t index : document().selection())
            labels.append(ui::qs(document().tensor(index).label));
        return labels;
    }
    void settle()
    {
        waitFor([this] { return document().isPreviewCurrent(); }, "the preview");
        QCoreApplication::processEvents();
    }
    void finishAnalysis()
    {
        waitFor([this] { return document().stage() == AnalysisUpdate::Stage::Idle; }, "the analysis");
    }

    size_t tensor(std::string_view label)
    {
        const auto& tensors = document().model().tensors();
        const auto found = std::ranges::find(tensors, label, &Tensor::label);
        if (found == tensors.end())
            throw std::runtime_error("There is no tensor " + std::string(label));
        return static_cast<size_t>(found - tensors.begin());
    }

    const Tier* tier(const char* name) { return &document().model().format().tierNamed(name); }
    QString plannedTier(std::string_view label) { return ui::qs(document().outcome(tensor(label)).name); }
    QModelIndex row(std::string_view label) { return matrix().matrix().indexOfTensor(tensor(label)); }
    QModelIndex cell(const QModelIndex& row, const char* name)
    {
        return row.siblingAtColumn(matrix().matrix().columnOf(tier(name)));
    }

    QPoint centreOf(const QModelIndex& index)
    {
        matrix().scrollTo(index);
        return matrix().visualRect(index).center();
    }

    void click(const QModelIndex& index, Qt::KeyboardModifiers modifiers = {})
    {
        QTest::mouseClick(matrix().viewport(), Qt::LeftButton, modifiers, centreOf(index));
        settle();
    }

    void assign(const QModelIndex& index)
    {
        doubleClick(*matrix().viewport(), centreOf(index));
        settle();
    }

    void clickHeader(int column)
    {
        const QHeaderView& header = *matrix().header();
        QTest::mouseClick(header.viewport(), Qt::LeftButton, {},
                          {header.sectionViewportPosition(column) + header.sectionSize(column) / 2, 12});
    }

    static void clickTab(QTabBar& tabs, const QString& title)
    {
        for (int index = 0; index < tabs.count(); ++index) {
            if (tabs.tabText(index) == title)
                QTest::mouseClick(&tabs, Qt::LeftButton, {}, tabs.tabRect(index).center());
        }
    }

    void showTab(const QString& title)
    {
        clickTab(*find<QTabWidget>("modelTabs").tabBar(), title);
        QCoreApplication::processEvents();
    }

    /// The names at the top of the comparison, from the plan's on.
    QStringList compared()
    {
        const QAbstractItemModel& table = *find<QAbstractItemView>("comparison").model();
        QStringList names;
        for (int column = 1; column < table.columnCount(); ++column)
            names.append(table.headerData(column, Qt::Horizontal).toString());
        return names;
    }

    void chooseMix(const QString& name, Qt::KeyboardModifiers modifiers = {})
    {
        waitFor([&] { return compared().contains(name); }, qPrintable(name));
        auto& table = find<QAbstractItemView>("comparison");
        const QModelIndex cell = table.model()->index(0, static_cast<int>(compared().indexOf(name)) + 1);
        table.scrollTo(cell);
        QTest::mouseClick(table.viewport(), Qt::LeftButton, modifiers, table.visualRect(cell).center());
    }

    void takeSnapshot(const QString& name)
    {
        answer<QDialog>([this] { click("keepSnapshot"); },
                        [&](QDialog& dialog) {
                            QTest::keyClicks(dialog.findChild<QLineEdit*>(), name);
                            QTest::keyClick(&dialog, Qt::Key_Return);
                        });
    }

    void compareFile(const std::filesystem::path& path)
    {
        withFile(path, [this] {
            QTimer::singleShot(0, [] { QTest::keyClick(topmost(), Qt::Key_F); });
            click("addMix");
        });
    }

    /// Each row of a list, with its cells joined by bars.
    QStringList lines(const char* name)
    {
        const auto& view = find<QAbstractItemView>(name);
        const auto* tree = qobject_cast<const QTreeView*>(&view);
        QStringList all;
        for (int row = 0; row < view.model()->rowCount(); ++row) {
            QStringList cells;
            for (int column = 0; column < view.model()->columnCount(); ++column)
                cells.append(view.model()->index(row, column).data().toString());
            if (!tree || !tree->isRowHidden(row, {}))
                all.append(cells.join('|'));
        }
        return all;
    }

    void clickLine(const char* name, int row)
    {
        auto& view = find<QAbstractItemView>(name);
        view.scrollTo(view.model()->index(row, 0));
        QTest::mouseClick(view.viewport(), Qt::LeftButton, {}, view.visualRect(view.model()->index(row, 0)).center());
    }

    void waitForText(const char* name, const QString& part)
    {
        waitFor([&] { return window.findChild<QLabel*>(name)->text().contains(part); }, qPrintable(part));
    }

    QString banner() const
    {
        const auto* label = window.findChild<QLabel*>("bannerText");
        return label->isVisible() ? label->text() : QString();
    }

    void waitForBanner(const QString& part) { waitForText("bannerText", part); }

    void untilPlanChanges(const std::function<void()>& act)
    {
        const Plan before = document().plan();
        act();
        waitFor([&] { return document().plan() != before; }, "the plan to change");
        settle();
    }

    void setGoal(const QString& size)
    {
        type("goal", size);
        QTest::keyClick(&find("goal"), Qt::Key_Enter);
    }

    void addRule(const QString& match, const QString& layers, const QString& tier)
    {
        type("ruleMatch", match);
        type("ruleLayers", layers);
        choose("ruleTier", tier);
        click("addRule");
    }

    /// The exact figure that the download bar gives to screen readers and in its tooltip.
    uint64_t downloadBytes()
    {
        settle();
        return find("downloadSize").accessibleDescription().remove(',').section(' ', 0, 0).toULongLong();
    }

    void startExport(const std::filesystem::path& path)
    {
        click("exportButton");
        waitFor([this] { return !find<QLineEdit>("exportPath").text().isEmpty(); }, "the usual name");
        type("exportPath", ui::pathText(path));
        waitFor(
            [this] { return find("startExport").isEnabled() || find("exportMessage").property("tone") == "failure"; },
            "the check");
    }

    /// Returns the line that loads the model.
    QString exportTo(const std::filesystem::path& path)
    {
        startExport(path);
        click("startExport");
        waitFor([this] { return !text("exportMessage").startsWith("Writing"); }, "the export");
        const QString line = find<QLineEdit>("loadLine").text();
        click("closeExport");
        activate();
        return line;
    }

    ui::MainWindow window;
};

} // namespace tierscope::testing
