#include "inspector/metadata_panel.h"

#include "common/widgets.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QListView>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

QWidget* makeSearchPane(QLineEdit* search, QAbstractItemView* view)
{
    search->setPlaceholderText(search->accessibleName());
    search->setClearButtonEnabled(true);
    setLook(search, Look::Compact);
    view->setEditTriggers(QAbstractItemView::NoEditTriggers);
    view->setFrameShape(QFrame::NoFrame);
    auto* pane = new QWidget;
    auto* layout = new QVBoxLayout(pane);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addWidget(search);
    layout->addWidget(view);
    return pane;
}

} // namespace

MetadataPanel::MetadataPanel(Document& document)
    : m_document(document)
    , m_search(named(new QLineEdit, "metadataSearch", tr("Search the metadata")))
    , m_entries(named(new QTreeWidget, "metadata", tr("Metadata")))
    , m_itemSearch(named(new QLineEdit, "itemSearch", tr("Search the array")))
{
    m_entries->setColumnCount(2);
    m_entries->setHeaderHidden(true);
    m_entries->setRootIsDecorated(false);
    m_entries->setUniformRowHeights(true);
    m_entries->setTextElideMode(Qt::ElideMiddle);
    m_entries->header()->setSectionResizeMode(QHeaderView::Stretch);
    for (const MetadataEntry& entry : document.model().source().metadata()) {
        auto* item = new QTreeWidgetItem(m_entries, {qs(entry.key), qs(entry.value)});
        for (const int column : {0, 1})
            item->setToolTip(column, plainTooltip(qs(entry.value), qs(entry.key)));
    }
    if (document.model().source().metadata().empty()) {
        m_search->setAccessibleName(tr("This model has no metadata."));
        m_search->setEnabled(false);
    }
    auto* items = named(new QListView, "metadataItems", tr("The array's items"));
    items->setUniformItemSizes(true);
    items->setLayoutMode(QListView::Batched);
    items->setBatchSize(5000);
    items->setModel(&m_items);
    m_itemPane = makeSearchPane(m_itemSearch, items);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 4, 0, 0);
    layout->addWidget(makeSearchPane(m_search, m_entries), 2);
    layout->addWidget(m_itemPane, 1);
    m_itemPane->hide();
    connect(m_search, &QLineEdit::textChanged, this, &MetadataPanel::filterEntries);
    connect(m_itemSearch, &QLineEdit::textChanged, this, &MetadataPanel::showItems);
    connect(m_entries, &QTreeWidget::currentItemChanged, this, &MetadataPanel::showItems);
}

void MetadataPanel::filterEntries()
{
    for (int row = 0; row < m_entries->topLevelItemCount(); ++row) {
        QTreeWidgetItem& item = *m_entries->topLevelItem(row);
        item.setHidden(!(item.text(0) + ' ' + item.text(1)).contains(m_search->text(), Qt::CaseInsensitive));
    }
}

void MetadataPanel::showItems()
{
    const int row = m_entries->currentIndex().row();
    const bool isArray = row >= 0 && m_document.model().source().metadata()[static_cast<size_t>(row)].items > 0;
    m_itemPane->setVisible(isArray);
    m_reading.cancel();
    m_items.setStringList({tr("Reading…")});
    if (!isArray)
        return;
    m_reading.start(
        [model = m_document.sharedModel(), row, wanted = m_itemSearch->text()](const std::stop_token&) {
            QStringList lines;
            size_t number = 0;
            for (const std::string& item : model->source().metadataItems(static_cast<size_t>(row))) {
                if (const QString line = QString::number(number++) + ":  " + qs(item);
                    line.contains(wanted, Qt::CaseInsensitive))
                    lines.append(line);
            }
            return lines.isEmpty() ? QStringList{tr("No item matches.")} : lines;
        },
        [this](const QStringList& lines) { m_items.setStringList(lines); }, m_document.reportFailure());
}

} // namespace tierscope::ui
