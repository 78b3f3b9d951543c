#include "window/main_views.h"

#include "common/widgets.h"
#include "overview/overview_page.h"
#include "window/matrix_controls.h"
#include "window/plan_actions.h"

#include <QDockWidget>
#include <QMenu>
#include <QSettings>
#include <QStackedWidget>
#include <QTabBar>
#include <QToolButton>
#include <QVBoxLayout>

namespace tierscope::ui {

MainViews::MainViews(Document& document, const Places& places)
    : m_matrix(new MatrixView(document, MatrixControls::rememberedSettings(document.model())))
    , m_controls(new MatrixControls(document, *m_matrix))
    , m_overview(new OverviewPage(document, m_matrix->matrix()))
{
    auto* withKey = new QWidget;
    auto* column = new QVBoxLayout(withKey);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(m_matrix, 1);
    column->addWidget(m_controls->makeKey());
    auto* pages = new QStackedWidget;
    pages->addWidget(m_overview);
    pages->addWidget(withKey);

    auto* tabs = named(new QTabBar, "mainView", tr("The main view"));
    tabs->setDrawBase(false);
    tabs->setUsesScrollButtons(false);
    tabs->setTabToolTip(tabs->addTab(tr("Overview")), plainTooltip(tr("Every tensor at one tier.")));
    tabs->setTabToolTip(tabs->addTab(tr("Matrix")), plainTooltip(tr("Some tensors at every tier.")));
    auto* options = named(new QToolButton, "optionsButton", tr("Options"));
    QAction* toggle = places.options->toggleViewAction();
    toggle->setIconText(tr("Options"));
    toggle->setToolTip(plainTooltip(tr("The calibration, and how the tensors are encoded.")));
    options->setDefaultAction(toggle);

    auto* row = new QHBoxLayout;
    row->setContentsMargins(0, 4, 8, 2);
    row->setSpacing(6);
    for (QWidget* control : std::initializer_list<QWidget*>{tabs, makeLabel(tr("Preset")), makePresetChoice(document),
                                                            options, m_controls, m_overview->choices()})
        row->addWidget(control, control == m_controls ? 1 : 0);
    row->insertSpacing(1, 14);
    setAutoFillBackground(true);
    setBackgroundRole(QPalette::Base);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    layout->addLayout(row);
    layout->addWidget(pages, 1);

    const auto show = [this, pages](int index) {
        pages->setCurrentIndex(index);
        // Both at once, even for a moment, would widen the window.
        m_overview->choices()->hide();
        m_controls->showMatrixChoices(index == 1);
        m_controls->layout()->activate();
        m_overview->choices()->setVisible(index == 0);
        setFocusProxy(index == 0 ? static_cast<QWidget*>(m_overview) : m_matrix);
    };
    tabs->setCurrentIndex(document.grid().cells.empty() || QSettings().value("showsMatrix").toBool() ? 1 : 0);
    show(tabs->currentIndex());
    connect(tabs, &QTabBar::currentChanged, this, [this, tabs, show](int index) {
        QSettings().setValue("showsMatrix", index == 1);
        show(index);
        if (!tabs->hasFocus())
            setFocus();
    });
    connect(m_controls, &MatrixControls::filterEntered, this, qOverload<>(&QWidget::setFocus));
    places.viewMenu
        ->addAction(tr("Overview or &matrix"), QKeySequence(Qt::Key_F2), this,
                    [tabs] { tabs->setCurrentIndex(1 - tabs->currentIndex()); })
        ->setParent(this);
    m_controls->addViewActions(*places.viewMenu);
}

} // namespace tierscope::ui
