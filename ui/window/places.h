#pragma once

class QDockWidget;
class QMenu;
class QStackedWidget;
class QWidget;

namespace tierscope::ui {

/// The parts of the main window that a document's views and actions go into.
struct Places {
    QStackedWidget* pages = nullptr;
    QWidget* goal = nullptr;
    QWidget* verdict = nullptr;
    QWidget* bottom = nullptr;
    QDockWidget* inspector = nullptr;
    QDockWidget* tabs = nullptr;
    QDockWidget* options = nullptr;
    QMenu* editMenu = nullptr;
    QMenu* toolMenu = nullptr;
    QMenu* viewMenu = nullptr;
    QMenu* reportMenu = nullptr;
    QMenu* recipeMenu = nullptr;
};

} // namespace tierscope::ui
