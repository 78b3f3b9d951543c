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
    connect(this, &QTreeWidget::itemClicked, this, &AdviceList::apply);
    connect(&tradeOff, &TradeOff::changed, this, &AdviceList::refresh);
    refresh();
}

void AdviceList::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_Space)
        apply(currentItem());
    else
        QTreeWidget::keyPressEvent(event);
}

void AdviceList::apply(QTreeWidgetItem* item)
{
    const auto row = static_cast<size_t>(indexOfTopLevelItem(item));
    if (row >= m_moves.size() || !m_moves[row].tier)
        return;
    const Move move = m_moves[row];
    m_tradeOff.document().select({move.tensor});
    m_tradeOff.document().assign({move.tensor}, move.tier);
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
    addRow({moves.empty() ? tr("%1: none").arg(heading) : tr("%1: click one").arg(heading), "",
            moves.empty() ? "" : tr("size"), moves.empty() ? "" : tr("damage")},
           explanation, {});
    for (const Move& move : moves) {
        const QString label = qs(document.tensor(move.tensor).label);
        addRow({label.endsWith(".weight") ? label.chopped(7) : label, "→ " + qs(move.tier->name),
                describeByteChange(move.bytes), document.damageScale().describeChange(move.damage)},
               tr("Click to change %1 from %2 to %3, and pin it.")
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
