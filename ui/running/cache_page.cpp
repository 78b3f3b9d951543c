#include "running/cache_page.h"

#include "base/text.h"
#include "common/widgets.h"
#include "report/cache_report.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

CachePage::CachePage(QLineEdit* limit)
    : m_kinds(named(new QTreeWidget, "cacheKinds", tr("What the cache holds")))
    , m_total(named(makeParagraph(), "cacheTotal", tr("The cache's size")))
    , m_clear(named(new QPushButton(tr("Clear the cache")), "clearCache", tr("Clear the cache")))
{
    m_kinds->setStyleSheet("QTreeView::item { padding-right: 14px; }");
    m_kinds->setHeaderLabels({tr("Kind"), tr("Size"), tr("Description")});
    m_kinds->headerItem()->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
    m_kinds->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_kinds->setRootIsDecorated(false);
    m_kinds->setSelectionMode(QAbstractItemView::NoSelection);
    m_kinds->setMinimumHeight(fontMetrics().lineSpacing() * 15);
    m_clear->setAutoDefault(false);
    limit->setMaximumWidth(fontMetrics().averageCharWidth() * 14);

    auto* controls = new QHBoxLayout;
    controls->addWidget(makeLabel(limit->accessibleName()));
    controls->addWidget(limit);
    controls->addWidget(makeLabel(tr("When it is full, the least recently used files go."), Tone::Muted), 1);
    controls->addWidget(m_clear);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(m_total);
    layout->addWidget(m_kinds, 1);
    layout->addLayout(controls);

    connect(m_clear, &QPushButton::clicked, this, [this] { refresh(true); });
    refresh(false);
}

void CachePage::refresh(bool clears)
{
    m_total->setText(clears ? tr("Clearing…") : tr("Counting…"));
    m_clear->setEnabled(false);
    m_job.start(
        [clears](const std::stop_token&) {
            if (clears)
                store::clear();
            return store::usage();
        },
        [this](const store::Usage& usage) {
            m_kinds->clear();
            for (const store::Usage::Row& row : usage.rows) {
                (new QTreeWidgetItem(
                     m_kinds,
                     {capitalised(qs(row.kind)), row.bytes > 0 ? qs(formatBytes(row.bytes)) : "–", qs(row.sentence)}))
                    ->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
            }
            m_total->setText(qs(describeUsage(usage)));
            m_clear->setEnabled(usage.bytes > 0);
        },
        [this](const QString& message) { m_total->setText(message); });
}

} // namespace tierscope::ui
