#include "compare/tensor_list.h"

#include "common/widgets.h"

#include <QHeaderView>
#include <QScopedValueRollback>

namespace tierscope::ui {

TensorList::TensorList(Document& document)
    : m_document(document)
{
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setTextElideMode(Qt::ElideMiddle);
    header()->setStretchLastSection(false);
    header()->setDefaultSectionSize(fontMetrics().averageCharWidth() * 11);
    header()->setTextElideMode(Qt::ElideRight);
    header()->setSectionResizeMode(0, QHeaderView::Stretch);
    connect(this, &QTreeWidget::currentItemChanged, this, [this](QTreeWidgetItem* item) {
        if (item && !m_isSyncing)
            m_document.select({m_tensors[static_cast<size_t>(indexOfTopLevelItem(item))]});
    });
    connect(&document, &Document::selectionChanged, this, &TensorList::followDocument);
}

void TensorList::setLines(const QStringList& headers, const std::vector<Line>& lines)
{
    const QScopedValueRollback syncing(m_isSyncing, true);
    clear();
    m_tensors.clear();
    setColumnCount(1 + static_cast<int>(headers.size()));
    setHeaderLabels(QStringList{tr("Tensor")} + headers);
    const std::map<size_t, QStringList> byTensor(lines.begin(), lines.end());
    QList<QTreeWidgetItem*> items;
    for (const size_t tensor : m_document.readingOrder()) {
        if (const auto found = byTensor.find(tensor); found != byTensor.end()) {
            items.append(
                new QTreeWidgetItem(QStringList{withoutWeight(m_document.tensor(tensor).label)} + found->second));
            m_tensors.push_back(tensor);
        }
    }
    addTopLevelItems(items);
    followDocument();
}

void TensorList::followDocument()
{
    const QScopedValueRollback syncing(m_isSyncing, true);
    const auto found = std::ranges::find(m_tensors, m_document.current().value_or(SIZE_MAX));
    setCurrentItem(topLevelItem(static_cast<int>(found - m_tensors.begin())));
}

} // namespace tierscope::ui
