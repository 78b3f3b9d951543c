#pragma once

#include "document/document.h"

#include <QPointer>
#include <QWidget>

class QMainWindow;

namespace tierscope::ui {

/// The places in the main window that a document's views go into.
namespace slot {
inline constexpr const char* kPages = "pages";
inline constexpr const char* kPlanControls = "planControls";
inline constexpr const char* kViewControls = "viewControls";
inline constexpr const char* kBottom = "bottom";
inline constexpr const char* kInspectorDock = "inspectorDock";
inline constexpr const char* kOverviewDock = "overviewDock";
inline constexpr const char* kOptionsDock = "optionsDock";
inline constexpr const char* kEditMenu = "editMenu";
inline constexpr const char* kReportMenu = "reportMenu";
inline constexpr const char* kRecipeMenu = "recipeMenu";
inline constexpr const char* kViewMenu = "viewMenu";
} // namespace slot

/// Every view of one document. They are made together, put into the window's places, and deleted together.
class Workbench : public QObject {
    Q_OBJECT

public:
    Workbench(QMainWindow& window, Document& document);
    ~Workbench() override;

private:
    template <typename Widget>
    Widget* place(const char* slotName, Widget* widget);

    QMainWindow& m_window;
    QList<QPointer<QWidget>> m_widgets;
};

} // namespace tierscope::ui
