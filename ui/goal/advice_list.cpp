#include "goal/advice_list.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QHeaderView>
#include <QKeyEvent>

namespace tierscope::ui {

AdviceList::AdviceList(TradeOff& tradeOff)
    : m_tradeOff(tradeOff)
{
    named(this, "advice", tr("The best next upgrades and the cheapest savings"));
    setColumnCount(4);
    setHeaderHidden(true);
    setRootIsDecorated(false);
    setTextElideMode(Qt::ElideMiddle);
    setSelectionMode(NoSelection);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setFixedWidth(fontMetrics().averageCharWidth() * 50);
    viewport()->setCursor(Qt::PointingHandCursor);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    header()->setSectionResizeMode(0, QHeaderView::Stretch);
    connect(this, &QTreeWidget::itemClicked, this, [this](QTreeWidgetItem* item) { take(item, false); });
    connect(this, &QTreeWidget::itemDoubleClicked, this, [this](QTreeWidgetItem* item) { take(item, true); });
    connect(&tradeOff, &TradeOff::changed, this, &AdviceList::refresh);
    refresh();
}

void AdviceList::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_Space)
        take(currentItem(), true);
    else
        QTreeWidget::keyPressEvent(event);
}

void AdviceList::take(QTreeWidgetItem* item, bool assigns)
{
    const auto row = static_cast<size_t>(indexOfTopLevelItem(item));
    if (row >= m_moves.size() || !m_moves[row].tier)
        return;
    const Move move = m_moves[row];
    m_tradeOff.document().select({move.tensor});
    m_tradeOff.document().viewTier(move.tier);
    if (assigns)
        m_tradeOff.document().assignViewedTier();
}

void AdviceList::addMoves(const QString& heading, const QString& explanation, const std::vector<Move>& moves)
{
    const Document& document = m_tradeOff.document();
    const auto addRow = [&](const QStringList& texts, const QString& tooltip, const Move& move) {
        auto* item = new QTreeWidgetItem(this, texts);
        for (int column = 0; column < columnCount(); ++column) {
            item->setToolTip(column, plainTooltip(tooltip));
            item->setTextAlignment(column, (column < 2 ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter);
            item->setFont(column, scaledFont(font(), 0.92, move.tier || column > 0 ? QFont::Normal : QFont::DemiBold));
            item->setSizeHint(
                column,
                {QFontMetrics(item->font(column)).horizontalAdvance(texts[column]) + 12, fontMetrics().height() + 6});
        }
        m_moves.push_back(move);
    };
    addRow({moves.empty() ? tr("%1: none").arg(heading) : heading, "", moves.empty() ? "" : tr("size"),
            moves.empty() ? "" : tr("damage")},
           explanation, {});
    for (const Move& move : moves) {
        const QString label = qs(document.tensor(move.tensor).label);
        addRow({withoutWeight(document.tensor(move.tensor).label), "→ " + qs(move.tier->name),
                describeByteChange(move.bytes), document.damageScale().describeChange(move.damage)},
               tr("A double click changes %1 from %2 to %3, and pins it.")
                   .arg(label, qs(document.outcome(move.tensor).name), qs(move.tier->name)),
               move);
    }
}

void AdviceList::refresh()
{
    const int row = currentIndex().row();
    clear();
    m_moves.clear();
    if (m_tradeOff.view().frontier.empty())
        return;
    addMoves(tr("Best upgrades"), tr("Where one more byte takes away the most predicted damage."),
             m_tradeOff.view().advice.upgrades);
    addMoves(tr("Cheapest savings"), tr("Where saving a byte adds the least predicted damage."),
             m_tradeOff.view().advice.savings);
    setCurrentItem(topLevelItem(row));
}

} // namespace tierscope::ui
