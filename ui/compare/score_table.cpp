#include "compare/score_table.h"

#include "base/text.h"
#include "common/widgets.h"
#include "report/evaluation_report.h"

#include <QHeaderView>
#include <QTableWidget>

namespace tierscope::ui {

namespace {

constexpr int kFirstScoreRow = 2;

QTableWidgetItem* makeItem(const QString& text, const QString& tooltip)
{
    auto* item = new QTableWidgetItem(text);
    item->setToolTip(plainTooltip(tooltip));
    return item;
}

QTableWidgetItem* setCell(QTableWidget& table, int row, int column, const QString& text, const QString& tooltip = {})
{
    QTableWidgetItem* item = makeItem(text + ' ', tooltip);
    item->setToolTip(tooltip.isEmpty() ? table.verticalHeaderItem(row)->toolTip() : item->toolTip());
    item->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
    item->setSizeHint({table.fontMetrics().horizontalAdvance(text + "000"), 0});
    table.setItem(row, column, item);
    return item;
}

/// The size comes first in a record, and has its row already.
std::span<const ScoreRecord::Figure> scoredFigures(const ScoreRecord* record)
{
    return record && !record->figures.empty() ? std::span(record->figures).subspan(1)
                                              : std::span<const ScoreRecord::Figure>();
}

} // namespace

QTableWidget* makeScoreTable()
{
    auto* table = named(new QTableWidget, "comparison", QObject::tr("The mixes, side by side"));
    table->setEditTriggers(QAbstractItemView::NoEditTriggers);
    table->setSelectionBehavior(QAbstractItemView::SelectColumns);
    table->setShowGrid(false);
    table->setTabKeyNavigation(false);
    table->setFrameShape(QFrame::NoFrame);
    table->setCornerButtonEnabled(false);
    table->setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
    table->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
    table->horizontalHeader()->setDefaultAlignment(Qt::AlignRight | Qt::AlignVCenter);
    table->horizontalHeader()->setHighlightSections(false);
    table->verticalHeader()->setHighlightSections(false);
    table->verticalHeader()->setSectionsClickable(false);
    table->verticalHeader()->setMinimumSectionSize(1);
    table->verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    table->verticalHeader()->setDefaultSectionSize(table->fontMetrics().height() + 2);
    return table;
}

void fillScoreTable(QTableWidget& table, const Lineup& lineup, const Model& model)
{
    const std::vector<Lineup::Entry>& entries = lineup.entries();
    std::vector<ScoreRecord::Figure> rows;
    for (const bool isCurrent : {true, false}) {
        for (const Lineup::Entry& entry : entries) {
            const ScoreBook::Entry score = lineup.scoreOf(entry);
            for (const ScoreRecord::Figure& figure :
                 scoredFigures(score.isCurrent() == isCurrent ? score.record : nullptr)) {
                if (std::ranges::count(rows, figure.heading, &ScoreRecord::Figure::heading) == 0)
                    rows.push_back(figure);
            }
        }
    }
    table.clearContents();
    table.setColumnCount(1 + static_cast<int>(entries.size()));
    table.setRowCount(kFirstScoreRow + std::max(static_cast<int>(rows.size()), 1));
    table.setVerticalHeaderItem(0, makeItem(QObject::tr("Size"), qs(explainColumn("Size"))));
    table.setVerticalHeaderItem(
        1,
        makeItem(QObject::tr("Predicted damage"),
                 QObject::tr("As a multiple of the plan's. Lower is better. Presets and files are taken to be rounded "
                             "as other tools round, without error feedback.")));
    table.setVerticalHeaderItem(
        kFirstScoreRow,
        makeItem(QObject::tr("Score"), QObject::tr("Press Score to run the mixes beside the original.")));
    table.setHorizontalHeaderItem(0, makeItem(QObject::tr("Original"), qs(model.source().title())));
    setCell(table, 0, 0, qs(formatBytes(totalSize(model.source().files()))));
    for (int row = kFirstScoreRow; const ScoreRecord::Figure& figure : rows) {
        table.setVerticalHeaderItem(row, makeItem(qs(figure.heading), qs(explainColumn(figure.heading))));
        setCell(table, row++, 0, qs(figure.original));
    }

    const double unit = entries.front().predicted;
    for (int column = 1; const Lineup::Entry& entry : entries) {
        const auto [record, whyOutdated] = lineup.scoreOf(entry);
        const QString outdated =
            whyOutdated.isEmpty() ? QString() : QObject::tr("The score is outdated: %1.").arg(whyOutdated);
        const QString name = table.fontMetrics().elidedText(qs(entry.mix.name), Qt::ElideMiddle,
                                                            table.fontMetrics().averageCharWidth() * 22);
        table.setHorizontalHeaderItem(
            column,
            makeItem(
                outdated.isEmpty() ? name : QObject::tr("%1 (outdated)").arg(name),
                ((entry.mix.file ? pathText(entry.mix.file->path) : qs(entry.mix.name)) + '\n' + outdated).trimmed()));
        setCell(table, 0, column, qs(formatBytes(entry.bytes)), exactBytes(entry.bytes));
        const double times = entry.predicted / unit;
        setCell(table, 1, column,
                std::isnan(entry.predicted + unit) ? "…"
                    : entry.predicted == 0         ? QObject::tr("none")
                    : unit > 0                     ? QString::number(times, 'f', times < 9.95 ? 2 : 0) + "×"
                                                   : qs(formatFigure(entry.predicted)));
        if (!record)
            setCell(table, kFirstScoreRow, column, QObject::tr("not scored"))->setForeground(QColor(0x7A8494));
        for (const ScoreRecord::Figure& figure : scoredFigures(record)) {
            const auto row = kFirstScoreRow
                + static_cast<int>(std::ranges::find(rows, figure.heading, &ScoreRecord::Figure::heading)
                                   - rows.begin());
            QTableWidgetItem* item = setCell(table, row, column, qs(figure.value), outdated);
            if (!outdated.isEmpty())
                item->setForeground(QColor(0x7A8494));
        }
        ++column;
    }
}

} // namespace tierscope::ui
