#include "inspector/tier_choice.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"

#include <QGridLayout>
#include <QPushButton>

namespace tierscope::ui {

constexpr int kTierChoiceRows = 6;
constexpr int kRoundingRow = 4;

TierChoice::TierChoice(Document& document)
    : m_document(document)
    , m_table(new QGridLayout(this))
    , m_assign(makeCompactButton({}, "assignViewed", tr("Assign the tier in view to the selection")))
{
    m_table->setContentsMargins(0, 2, 0, 2);
    m_table->setVerticalSpacing(0);
    for (int place = 0; place < 3 * kTierChoiceRows; ++place) {
        QLabel* label = makeLabel({}, place < 3 ? Tone::Heading : place % 3 == 0 ? Tone::Muted : Tone::Normal);
        label->setAlignment(place % 3 == 0 ? Qt::AlignLeft : Qt::AlignRight);
        label->setFont(scaledFont(font(), 0.94));
        label->setMinimumWidth(1);
        m_table->addWidget(label, place / 3, place % 3);
    }
    m_table->itemAtPosition(0, 1)->widget()->setObjectName("plannedTier");
    m_table->itemAtPosition(0, 2)->widget()->setObjectName("viewedTier");
    m_table->itemAtPosition(kRoundingRow, 1)->widget()->setObjectName("plannedRounding");
    m_table->itemAtPosition(kRoundingRow, 0)
        ->widget()
        ->setToolTip(plainTooltip(tr("How far the layer's output moves because the device rounds its inputs to 8 bits "
                                     "for this tier. The damage counts it.")));
    m_table->setColumnStretch(1, 1);
    m_table->setColumnStretch(2, 1);
    m_table->setRowMinimumHeight(kTierChoiceRows, 4);
    m_assign->setMinimumWidth(1);
    m_assign->setFocusPolicy(Qt::TabFocus);
    m_table->addWidget(m_assign, kTierChoiceRows + 1, 0, 1, 3);
    connect(m_assign, &QPushButton::clicked, &document, &Document::assignViewedTier);
    for (const auto signal :
         {&Document::selectionChanged, &Document::planChanged, &Document::figuresChanged, &Document::viewedTierChanged})
        connect(&document, signal, this, &TierChoice::refresh);
    refresh();
}

void TierChoice::showRow(int row, const QStringList& texts)
{
    for (int column = 0; column < texts.size(); ++column)
        static_cast<QLabel*>(m_table->itemAtPosition(row, column)->widget())->setText(texts[column]);
}

void TierChoice::refresh()
{
    const std::optional<size_t> current = m_document.current();
    if (!current)
        return;
    const size_t tensor = *current;
    const Tier* viewed = m_document.viewedTier();
    const bool isOther = viewed && viewed != m_document.outcome(tensor).tier;
    const std::array both{totalsOf(m_document, {&tensor, 1}, nullptr), totalsOf(m_document, {&tensor, 1}, viewed)};
    const auto show = [&](int row, const QString& name, const auto& textOf) {
        showRow(row, {name, textOf(both[0]), isOther ? textOf(both[1]) : QString()});
    };
    showRow(0, {{}, tr("Plan: %1").arg(qs(m_document.outcome(tensor).name)), isOther ? qs(viewed->name) : QString()});
    show(1, tr("Size"), [](const Totals& totals) { return totals.text(Figure::Bytes); });
    const Figure relative = m_document.plan().options.hasFeedback(tensor) ? Figure::OutputError : Figure::RelativeError;
    for (int row = 2; const Figure figure : {Figure::Mse, relative, Figure::Damage})
        show(figure == Figure::Damage ? kRoundingRow + 1 : row++,
             figure == Figure::Damage ? tr("Damage") : infoOf(figure).name,
             [figure](const Totals& totals) { return totals.markedText(figure); });

    const auto roundingAt = [&](const Tier* tier) {
        const Cell* known = tier ? m_document.cell(tensor, *tier) : nullptr;
        return known && known->measurement && known->measurement->roundingMse > 0
            ? qs(formatShare(known->measurement->roundingError()))
            : QString("–");
    };
    showRow(
        kRoundingRow,
        {tr("Input rounding"), roundingAt(m_document.outcome(tensor).tier), isOther ? roundingAt(viewed) : QString()});
    for (int column = 0; column < 3; ++column)
        m_table->itemAtPosition(kRoundingRow, column)->widget()->setVisible(relative == Figure::OutputError);

    const std::vector<size_t>& selection = m_document.selection();
    const auto changes = [&](size_t index) {
        const Cell* cell = m_document.cell(index, *viewed);
        return (!cell || cell->offer.isAvailable()) && m_document.outcome(index).tier != viewed;
    };
    const auto count = static_cast<size_t>(viewed ? std::ranges::count_if(selection, changes) : 0);
    const Cell* cell = viewed ? m_document.cell(tensor, *viewed) : nullptr;
    m_assign->setEnabled(count > 0);
    m_assign->setToolTip(plainTooltip(count == 0 && cell && !cell->offer.isAvailable()
                                          ? capitalised(qs(cell->offer.unavailable)) + '.'
                                          : tr("Enter or a double click does the same.")));
    if (!viewed)
        m_assign->setText(tr("Pick a tier to view it here"));
    else if (count > 0)
        m_assign->setText(selection.size() == 1
                              ? tr("Assign %1").arg(qs(viewed->name))
                              : tr("Assign %1 to %2").arg(qs(viewed->name), qs(countOf(count, "tensor"))));
    else
        m_assign->setText(
            (cell && !cell->offer.isAvailable() ? tr("Cannot be stored as %1") : tr("Planned as %1 already"))
                .arg(qs(viewed->name)));
}

} // namespace tierscope::ui
