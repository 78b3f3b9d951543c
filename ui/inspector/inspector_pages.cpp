#include "inspector/inspector_pages.h"

#include "common/theme.h"
#include "common/widgets.h"
#include "inspector/graph_view.h"
#include "inspector/inspector.h"
#include "inspector/metadata_panel.h"
#include "inspector/structure_tree.h"
#include "report/model_summary.h"

#include <QButtonGroup>
#include <QGridLayout>
#include <QPushButton>
#include <QStackedWidget>
#include <QTabWidget>

namespace tierscope::ui {

namespace {

QWidget* makeModelPage(Document& document)
{
    auto* page = named(new QWidget, "modelSummary", {});
    auto* layout = new QGridLayout(page);
    layout->setContentsMargins(12, 2, 10, 0);
    layout->setVerticalSpacing(2);
    layout->setHorizontalSpacing(12);
    QLabel* title = makeCaption("modelTitle", QObject::tr("Model name"), Tone::Heading);
    title->setFont(scaledFont(title->font(), 1.12));
    setCaption(*title, qs(document.model().source().title()));
    layout->addWidget(title, 0, 0, 1, 2);
    for (const TextRow& fact : factsAbout(document.model())) {
        QLabel* value = makeCaption("modelFact", qs(fact[0]), Tone::Normal);
        setCaption(*value, qs(fact[1]));
        layout->addWidget(value, layout->rowCount(), 1);
        layout->addWidget(makeLabel(qs(fact[0]), Tone::Muted), layout->rowCount() - 1, 0);
    }
    auto* tabs = named(new QTabWidget, "modelParts", QObject::tr("Structure or metadata"));
    tabs->addTab(new StructureTree(document), QObject::tr("Structure"));
    tabs->addTab(new MetadataPanel(document), QObject::tr("Metadata"));
    tabs->setMinimumHeight(1);
    layout->addWidget(tabs, layout->rowCount(), 0, 1, 2);
    layout->setRowStretch(layout->rowCount() - 1, 1);
    layout->setColumnStretch(1, 1);
    return page;
}

} // namespace

QWidget* makeInspectorPages(Document& document)
{
    auto* whole = new QWidget;
    auto* pages = new QStackedWidget;
    auto* switches = new QHBoxLayout;
    switches->setContentsMargins(12, 2, 10, 2);
    auto* group = new QButtonGroup(whole);
    const auto add = [&](const char* name, const QString& text, QWidget* page) {
        auto* button = named(new QPushButton(text), name, text);
        button->setCheckable(true);
        button->setChecked(pages->count() == 0);
        setLook(button, Look::Compact);
        group->addButton(button, pages->addWidget(page));
        switches->addWidget(button);
    };
    add("inspectTensor", QObject::tr("This tensor"), new Inspector(document));
    if (document.model().target().traits().runtime == RuntimeKind::OnnxRuntime)
        add("inspectGraph", QObject::tr("Graph"), new GraphView(document));
    add("inspectModel", QObject::tr("The model"), makeModelPage(document));
    QObject::connect(group, &QButtonGroup::idClicked, pages, &QStackedWidget::setCurrentIndex);
    auto* layout = new QVBoxLayout(whole);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addLayout(switches);
    layout->addWidget(pages, 1);
    return whole;
}

} // namespace tierscope::ui
