#include "inspector/structure_tree.h"

#include "base/text.h"
#include "common/widgets.h"
#include "matrix/figure.h"

#include <QHeaderView>

namespace tierscope::ui {

StructureTree::StructureTree(Document& document)
    : m_document(document)
{
    named(this, "structure", tr("The model's modules"));
    setHeaderLabels({tr("Module"), tr("Size"), tr("Error")});
    headerItem()->setToolTip(1, plainTooltip(tr("Under the plan, with its norms and biases.")));
    headerItem()->setToolTip(2, plainTooltip(tr("The relative error of its weights under the plan.")));
    setUniformRowHeights(true);
    setIndentation(12);
    setTextElideMode(Qt::ElideMiddle);
    setSelectionMode(ExtendedSelection);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(0, QHeaderView::Stretch);
    header()->resizeSection(1, fontMetrics().horizontalAdvance("000.0 MB") + 10);
    header()->resizeSection(2, fontMetrics().horizontalAdvance("0.000%") + 10);
    for (const int column : {1, 2})
        headerItem()->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    connect(this, &QTreeWidget::itemExpanded, this, &StructureTree::fill);
    connect(this, &QTreeWidget::itemSelectionChanged, this, [this] {
        std::vector<bool> isChosen(m_document.model().tensors().size());
        for (QTreeWidgetItem* item : selectedItems()) {
            for (const size_t tensor : m_modules.at(item).tensors)
                isChosen[tensor] = m_document.tensor(tensor).isListed();
        }
        std::vector<size_t> tensors;
        std::ranges::copy_if(m_document.readingOrder(), std::back_inserter(tensors),
                             [&](size_t tensor) { return isChosen[tensor]; });
        m_document.select(std::move(tensors));
    });
    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &StructureTree::refresh);
    for (const auto signal : {&Document::planChanged, &Document::figuresChanged})
        connect(&document, signal, this, [this] {
            if (!m_pause.isActive())
                m_pause.start(200);
        });
}

void StructureTree::showEvent(QShowEvent* event)
{
    QTreeWidget::showEvent(event);
    if (m_modules.empty()) {
        // It opens level by level, until there is enough to see.
        constexpr size_t enough = 10;
        for (std::vector level{add(invisibleRootItem(), Module::of(m_document.model().tensors()))};
             !level.empty() && m_modules.size() < enough;) {
            for (QTreeWidgetItem* item : std::exchange(level, {})) {
                item->setExpanded(item->childIndicatorPolicy() == QTreeWidgetItem::ShowIndicator);
                for (int child = 0; child < item->childCount(); ++child)
                    level.push_back(item->child(child));
            }
        }
    }
    refresh();
}

QTreeWidgetItem* StructureTree::add(QTreeWidgetItem* parent, Module module)
{
    const QString name = module.name.empty() ? tr("All tensors") : withoutWeight(module.name);
    auto* item = new QTreeWidgetItem(parent, {name});
    const auto isListed = [this](size_t tensor) { return m_document.tensor(tensor).isListed(); };
    const auto listed = static_cast<size_t>(std::ranges::count_if(module.tensors, isListed));
    item->setToolTip(0, plainTooltip(qs(countOf(listed, "tensor")), name));
    item->setChildIndicatorPolicy(listed > 1 ? QTreeWidgetItem::ShowIndicator : QTreeWidgetItem::DontShowIndicator);
    for (const int column : {1, 2})
        item->setTextAlignment(column, Qt::AlignRight | Qt::AlignVCenter);
    showFigures(*item, module);
    m_modules.emplace(item, std::move(module));
    return item;
}

void StructureTree::fill(QTreeWidgetItem* item)
{
    if (item->childCount() > 0)
        return;
    for (Module& child : m_modules.at(item).submodules(m_document.model().tensors())) {
        if (std::ranges::any_of(child.tensors, [this](size_t tensor) { return m_document.tensor(tensor).isListed(); }))
            add(item, std::move(child));
    }
}

void StructureTree::showFigures(QTreeWidgetItem& item, const Module& module)
{
    uint64_t bytes = 0;
    std::vector<size_t> adjustable;
    for (const size_t tensor : module.tensors) {
        bytes += m_document.outcome(tensor).bytes;
        if (m_document.tensor(tensor).isAdjustable())
            adjustable.push_back(tensor);
    }
    item.setText(1, qs(formatBytes(bytes)));
    item.setText(2, totalsOf(m_document, adjustable, nullptr).text(Figure::RelativeError));
}

void StructureTree::refresh()
{
    if (!isVisible())
        return;
    for (const auto& [item, module] : m_modules)
        showFigures(*item, module);
}

} // namespace tierscope::ui
