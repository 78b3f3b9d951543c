// What the matrix says in words: cells, headers, tooltips and the clipboard.
#include "base/text.h"
#include "common/widgets.h"
#include "matrix/matrix_model.h"

namespace tierscope::ui {

QString MatrixModel::textOf(const QModelIndex& index) const
{
    const std::span<const size_t> tensors = tensorsAt(index);
    const Tensor& tensor = m_document.tensor(tensors.front());
    switch (index.column()) {
    case NameColumn:
        if (isGroup(index))
            return m_nodes[static_cast<size_t>(index.row())].title;
        if (m_settings.grouping == Grouping::Layer || tensor.group.empty())
            return qs(tensor.shortLabel);
        return withoutWeight(tensor.label);
    case ShapeColumn: {
        uint64_t weights = 0;
        for (const size_t each : tensors)
            weights += m_document.tensor(each).weights();
        return qs(isGroup(index) ? formatCount(weights) : formatShape(tensor.shape));
    }
    case PlanColumn: return planCell(index).text;
    case SizeColumn: return qs(formatBytes(planCell(index).bytes));
    default: return tierCell(index).totals.text(figureAt(index.column()));
    }
}

QString MatrixModel::tooltipOf(const QModelIndex& index) const
{
    const std::span<const size_t> tensors = tensorsAt(index);
    const Tensor& tensor = m_document.tensor(tensors.front());
    const QString title = isGroup(index) ? textOf(index.siblingAtColumn(NameColumn)) : qs(tensor.label);
    const Tier* tier = tierAt(index.column());
    const Totals totals = totalsOf(m_document, tensors, tier);
    QStringList lines;
    if (isGroup(index)) {
        lines.append(qs(countOf(tensors.size(), "tensor")));
        if (tier && totals.storable < tensors.size() && totals.pending == 0)
            lines.back() = tr("Only %1 of %2 support this tier, and the figures are theirs.")
                               .arg(totals.storable)
                               .arg(lines.back());
    } else if (!tier) {
        if (tensor.label != tensor.id)
            lines.append(tr("In the file: %1").arg(qs(tensor.id)));
        lines.append(tr("%1, %2, %3 in the source")
                         .arg(capitalised(qs(roleName(tensor.role))), qs(formatShape(tensor.shape)), qs(tensor.type)));
        lines.append(tr("Planned as %1%2").arg(planCell(index).text, planCell(index).isPinned ? tr(", pinned") : ""));
        if (!tensor.isAdjustable())
            lines.append(tr("It is not quantised: %1.").arg(qs(tensor.whyFixed)));
    } else if (const Cell* cell = m_document.cell(tensors.front(), *tier)) {
        if (!cell->offer.isAvailable())
            lines.append(tr("It does not support this tier: %1.").arg(qs(cell->offer.unavailable)));
        else if (cell->offer.copies)
            lines.append(tr("The source's own type, which is copied byte for byte."));
        else if (m_document.model().target().traits().mayExpandAtLoad)
            lines.append(cell->offer.expandsAtLoad ? tr("Expands at load: it shrinks the download, not the memory.")
                                                   : tr("Stays packed in memory."));
    }
    if (const double change = tier && totals.storable > 0 ? m_document.damageChange(tensors, *tier) : 0;
        std::isnormal(change))
        lines.append(tr("A double click assigns it, which changes the predicted damage by %1.")
                         .arg(m_document.damageScale().describeChange(change)));
    if (tier)
        lines.append(qs(m_document.model().format().paceOf(*tier)));
    if (const QString figures = totals.description(); !figures.isEmpty())
        lines.append(figures);
    return plainTooltip(lines.join('\n'), tier ? tr("%1 as %2").arg(title, qs(tier->name)) : title);
}

QVariant MatrixModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid())
        return {};
    if (role == Qt::AccessibleTextRole && tierAt(index.column()) && tierCell(index).isPlanned)
        return tr("%1, planned").arg(textOf(index));
    if (role == Qt::DisplayRole || role == Qt::AccessibleTextRole)
        return textOf(index);
    return role == Qt::ToolTipRole ? tooltipOf(index) : QVariant();
}

QString MatrixModel::subtitleOf(int column) const
{
    const Tier* tier = tierAt(column);
    if (!tier)
        return {};
    return isZerosColumn(column)
        ? tr("at %1").arg(qs(tier->name))
        : tr("%1 bits").arg(qs(formatBits(tier->nominalBits(m_document.plan().options.blockSize))));
}

QVariant MatrixModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount())
        return {};
    static constexpr std::array<FigureInfo, FirstTierColumn> fixed{
        {{"Tensor", "Hover a row for its full name."},
         {"Shape", "As stored, outermost first. A group gives its count of weights."},
         {"Plan", "The tier that export writes. A dot marks one that is pinned."},
         {"Size", "The bytes that the planned tier takes."}}};
    const Tier* tier = tierAt(section);
    const QString name = isZerosColumn(section) ? tr("Zeros")
        : tier                                  ? qs(tier->name)
                                                : fixed[static_cast<size_t>(section)].name;
    if (role != Qt::ToolTipRole)
        return role == Qt::DisplayRole ? name : QVariant();
    if (!tier)
        return plainTooltip(fixed[static_cast<size_t>(section)].explanation, name);
    const QString digit = m_settings.keyOf(tier);
    const QString key = digit.isEmpty() ? QString() : tr(" Press %1 to assign it to the selection.").arg(digit);
    return plainTooltip(qs(tier->sentence) + key + "\n" + qs(m_document.model().format().paceOf(*tier)) + "\n"
                            + infoOf(figureAt(section)).explanation,
                        name);
}

QString MatrixModel::asTsv(const std::vector<size_t>& tensors) const
{
    QStringList header{"Tensor", "Shape", "Plan", "Bytes"};
    for (int column = FirstTierColumn; column < columnCount(); ++column)
        header.append(qs(tierAt(column)->name) + " " + infoOf(figureAt(column)).name);
    QString text = header.join('\t') + '\n';
    for (const size_t& index : tensors) {
        const Tensor& tensor = m_document.tensor(index);
        QStringList fields{qs(csvField(tensor.id)), qs(formatShape(tensor.shape)), qs(m_document.outcome(index).name),
                           QString::number(m_document.outcome(index).bytes)};
        for (int column = FirstTierColumn; column < columnCount(); ++column) {
            const double value = totalsOf(m_document, {&index, 1}, tierAt(column)).value(figureAt(column));
            fields.append(std::isfinite(value) ? QString::number(value, 'g', figureAt(column) == Figure::Bytes ? 16 : 6)
                                               : "");
        }
        text += fields.join('\t') + '\n';
    }
    return text;
}

} // namespace tierscope::ui
