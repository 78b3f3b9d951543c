#include "matrix/matrix_model.h"

#include "base/text.h"
#include "common/widgets.h"
#include "planning/advice.h"

namespace tierscope::ui {

MatrixModel::MatrixModel(Document& document, MatrixSettings settings, QObject* parent)
    : QAbstractItemModel(parent)
    , m_document(document)
    , m_settings(std::move(settings))
{
    rebuild();
    m_planPause.setSingleShot(true);
    // Columns come and go only once a drag of the goal has come to rest.
    connect(&m_planPause, &QTimer::timeout, this, [this] {
        if (wantedTiers() != m_tiers)
            setSettings(m_settings);
    });
    connect(&document, &Document::planChanged, this, [this] {
        m_planPause.start(250);
        refresh();
    });
    connect(&document, &Document::figuresChanged, this, [this] {
        updateScale();
        refresh();
    });
    connect(&document, &Document::stageChanged, this, &MatrixModel::followStage);
}

void MatrixModel::setSettings(MatrixSettings settings)
{
    beginResetModel();
    m_settings = std::move(settings);
    rebuild();
    endResetModel();
}

void MatrixModel::sort(int column, Qt::SortOrder order)
{
    m_sortColumn = column;
    m_sortOrder = order;
    setSettings(m_settings);
}

/// Rows must not jump under the pointer as figures arrive, so a sort by figures is redone only when all are in.
void MatrixModel::followStage()
{
    if (m_sortedTooSoon && m_document.stage() == AnalysisUpdate::Stage::Idle)
        setSettings(m_settings);
}

std::vector<MatrixModel::Node> MatrixModel::arrange() const
{
    std::vector<size_t> tensors = m_settings.filter.apply(m_document);
    if (m_settings.grouping == Grouping::Role)
        std::ranges::stable_sort(tensors, {}, [this](size_t index) { return m_document.tensor(index).role; });
    std::vector<Node> nodes;
    for (const size_t index : tensors) {
        const Tensor& tensor = m_document.tensor(index);
        QString title;
        if (m_settings.grouping != Grouping::Flat)
            title = m_settings.grouping == Grouping::Layer ? qs(tensor.group) : capitalised(qs(roleName(tensor.role)));
        if (title.isEmpty() || nodes.empty() || nodes.back().title != title)
            nodes.push_back({title});
        nodes.back().tensors.push_back(index);
    }
    if (m_sortColumn >= 0)
        sortNodes(nodes);
    return nodes;
}

void MatrixModel::sortNodes(std::vector<Node>& nodes) const
{
    const auto numberOf = [this](std::span<const size_t> tensors) {
        if (const Tier* tier = tierAt(m_sortColumn))
            return totalsOf(m_document, tensors, tier).value(figureAt(m_sortColumn));
        uint64_t weights = 0;
        for (const size_t index : tensors)
            weights += m_document.tensor(index).weights();
        const uint64_t bytes = planOf(tensors).bytes;
        return m_sortColumn == PlanColumn ? bitsPerWeight(bytes, weights)
                                          : static_cast<double>(m_sortColumn == SizeColumn ? bytes : weights);
    };
    // Names sort with their numbers as numbers, and a missing figure comes last either way.
    const auto keyOf = [&](std::span<const size_t> tensors, const QString& title) {
        const double number = m_sortColumn == NameColumn ? 0 : numberOf(tensors);
        const std::string name = m_sortColumn == NameColumn
            ? naturalSortKey(title.isEmpty() ? m_document.tensor(tensors.front()).label : utf8Of(title))
            : "";
        return std::tuple(std::isnan(number) == (m_sortOrder == Qt::AscendingOrder), std::isnan(number) ? 0 : number,
                          name);
    };
    const auto sortByKeys = [this](auto& items, auto key) {
        std::vector<std::pair<decltype(key(items.front())), size_t>> keys;
        keys.reserve(items.size());
        for (const auto& item : items)
            keys.emplace_back(key(item), keys.size());
        std::ranges::stable_sort(keys, [this](const auto& left, const auto& right) {
            return m_sortOrder == Qt::AscendingOrder ? left.first < right.first : right.first < left.first;
        });
        auto unsorted = std::exchange(items, {});
        for (const auto& entry : keys)
            items.push_back(std::move(unsorted[entry.second]));
    };
    for (Node& node : nodes) {
        if (node.tensors.size() > 1)
            sortByKeys(node.tensors, [&](const size_t& index) { return keyOf({&index, 1}, {}); });
    }
    sortByKeys(nodes, [&](const Node& node) { return keyOf(node.tensors, node.title); });
}

Tiers MatrixModel::wantedTiers() const
{
    const Model& model = m_document.model();
    std::vector<bool> isWanted(model.tiers().size());
    for (const Tier* tier : m_settings.columns)
        isWanted[model.indexOf(*tier)] = true;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        if (const Tier* tier = m_document.outcome(index).tier;
            tier && tier != model.tensors()[index].tier && model.tensors()[index].isAdjustable())
            isWanted[model.indexOf(*tier)] = true;
    }
    Tiers tiers = model.tiers();
    std::erase_if(tiers, [&](const Tier* tier) { return !isWanted[model.indexOf(*tier)]; });
    return tiers;
}

void MatrixModel::rebuild()
{
    const Tier* sortedBy = tierAt(m_sortColumn);
    const bool sortedByZeros = isZerosColumn(m_sortColumn);
    m_tiers = wantedTiers();
    m_columns.clear();
    for (const Tier* tier : m_tiers)
        m_columns.insert(m_columns.end(), tier->showsSparsity && m_settings.figure != Figure::Sparsity ? 2 : 1, tier);
    if (sortedBy)
        m_sortColumn = columnOf(sortedBy) + int{sortedByZeros && isZerosColumn(columnOf(sortedBy) + 1)};
    m_nodes = arrange();
    m_sortedTooSoon = tierAt(m_sortColumn) && m_document.stage() != AnalysisUpdate::Stage::Idle;
    m_places.assign(m_document.model().tensors().size(), {-1, -1});
    for (size_t node = 0; node < m_nodes.size(); ++node) {
        for (size_t place = 0; place < m_nodes[node].tensors.size(); ++place)
            m_places[m_nodes[node].tensors[place]] = {static_cast<int>(node), static_cast<int>(place)};
    }
    updateScale();
}

/// The logarithm of the figure, such that more is worse and 1 is a doubling of the error's amplitude.
double MatrixModel::severityOf(const Totals& totals) const
{
    const Figure figure = m_settings.figure == Figure::Snr ? Figure::RelativeError : m_settings.figure;
    // Sensitivities differ a hundredfold, so damage gets a wider scale.
    const double divisor = figure == Figure::Damage ? 4 : 1 + int{figure == Figure::Mse};
    const double severity = std::log2(totals.value(figure)) / divisor;
    return std::isfinite(severity) ? severity : NAN;
}

void MatrixModel::updateScale()
{
    // A few hundred tensors settle a median.
    const std::vector<size_t>& order = m_document.readingOrder();
    const size_t stride = order.size() / 500 * 2 + 1;
    m_medians.clear();
    m_medianRange = {INFINITY, -INFINITY};
    for (const Tier* tier : m_columns) {
        std::vector<double> severities;
        size_t seen = 0;
        for (const size_t& index : order) {
            const bool counts = m_document.tensor(index).isAdjustable() && seen++ * 2654435761U % 65521 % stride == 0;
            if (const double severity = counts ? severityOf(totalsOf(m_document, {&index, 1}, tier)) : NAN;
                !std::isnan(severity))
                severities.push_back(severity);
        }
        const auto middle = severities.begin() + static_cast<ptrdiff_t>(severities.size() / 2);
        std::ranges::nth_element(severities, middle);
        m_medians.push_back(severities.empty() ? NAN : *middle);
        m_medianRange = {std::fmin(m_medianRange.first, m_medians.back()),
                         std::fmax(m_medianRange.second, m_medians.back())};
    }
}

/// One signal for the top level makes a view repaint all that it shows, children included.
void MatrixModel::refresh()
{
    if (!m_nodes.empty())
        emit dataChanged(index(0, PlanColumn), index(rowCount() - 1, columnCount() - 1));
    // This one makes a view lay out every row again, so it is kept for when the tiers' bits change.
    if (const size_t blockSize = m_document.plan().options.blockSize;
        std::exchange(m_blockSize, blockSize) != blockSize)
        emit headerDataChanged(Qt::Horizontal, 0, columnCount() - 1);
}

bool MatrixModel::isGroup(const QModelIndex& index) const
{
    return index.isValid() && index.internalId() == 0 && !m_nodes[static_cast<size_t>(index.row())].title.isEmpty();
}

std::span<const size_t> MatrixModel::tensorsAt(const QModelIndex& index) const
{
    if (!index.isValid())
        return {};
    const auto row = static_cast<size_t>(index.row());
    return index.internalId() == 0 ? std::span(m_nodes[row].tensors)
                                   : std::span(m_nodes[index.internalId() - 1].tensors).subspan(row, 1);
}

const Tier* MatrixModel::tierAt(int column) const
{
    return column >= FirstTierColumn && column < columnCount()
        ? m_columns[static_cast<size_t>(column - FirstTierColumn)]
        : nullptr;
}

bool MatrixModel::isZerosColumn(int column) const
{
    return tierAt(column) && tierAt(column) == tierAt(column - 1);
}

Figure MatrixModel::figureAt(int column) const
{
    return isZerosColumn(column) ? Figure::Sparsity : m_settings.figure;
}

int MatrixModel::columnOf(const Tier* tier) const
{
    const auto found = std::ranges::find(m_columns, tier);
    return found == m_columns.end() ? -1 : FirstTierColumn + static_cast<int>(found - m_columns.begin());
}

QModelIndex MatrixModel::indexOfTensor(size_t tensor) const
{
    const auto [node, place] = m_places[tensor];
    const QModelIndex top = index(node, 0);
    return isGroup(top) ? index(place, 0, top) : top;
}

MatrixModel::TierCell MatrixModel::tierCell(const QModelIndex& index) const
{
    const Tier* tier = tierAt(index.column());
    const std::span<const size_t> tensors = tensorsAt(index);
    TierCell cell{totalsOf(m_document, tensors, tier)};
    cell.isPlanned = !isZerosColumn(index.column())
        && std::ranges::all_of(tensors, [&](size_t tensor) { return m_document.outcome(tensor).tier == tier; });
    cell.heat = isGroup(index) || isZerosColumn(index.column()) ? NAN : heatOf(index, cell.totals);
    return cell;
}

double MatrixModel::heatOf(const QModelIndex& index, const Totals& totals) const
{
    const Colouring colouring = m_settings.colouring;
    if (colouring == Colouring::None || !totals.measurement)
        return NAN;
    if (colouring == Colouring::Worth)
        return heatOfBargain(index, totals);
    // Full colour is 30 times the damage that the usual preset does to a tensor, or a thirtieth.
    if (const double usual = m_document.damageScale().usualFor(totals.storableWeights);
        colouring == Colouring::Damage && usual > 0)
        return std::log2(std::max(totals.damage / usual, 1e-9)) / 5;
    if (colouring == Colouring::WithinTier)
        return severityOf(totals) - m_medians[static_cast<size_t>(index.column() - FirstTierColumn)];
    const auto [least, greatest] = m_medianRange;
    return (2 * severityOf(totals) - least - greatest) / (greatest - least + 1);
}

/// Full colour is eight times the usual worth of a byte, or an eighth.
double MatrixModel::heatOfBargain(const QModelIndex& index, const Totals& totals) const
{
    const std::span<const size_t> tensors = tensorsAt(index);
    const double damage = m_document.damageChange(tensors, *tierAt(index.column()));
    const double bytes = static_cast<double>(totals.bytes) - static_cast<double>(planOf(tensors).bytes);
    if (damage == 0 || std::isnan(damage))
        return NAN;
    if (bytes == 0 || (bytes > 0) == (damage > 0))
        return damage > 0 ? 1 : -1;
    const double rate =
        std::log2(-damage / bytes / usualWorthOfByte(m_document.model(), m_document.damageScale().plan)) / 3;
    return bytes > 0 ? -rate : rate;
}

MatrixModel::PlanCell MatrixModel::planOf(std::span<const size_t> tensors) const
{
    const Outcome& first = m_document.outcome(tensors.front());
    PlanCell cell{.tier = first.tier, .isPinned = true};
    for (const size_t index : tensors) {
        cell.isMixed |= m_document.outcome(index).name != first.name;
        cell.isPinned &= m_document.plan().tensors[index].pinned;
        cell.bytes += m_document.outcome(index).bytes;
    }
    cell.text = cell.isMixed ? tr("mixed") : qs(first.name);
    return cell;
}

MatrixModel::PlanCell MatrixModel::planCell(const QModelIndex& index) const
{
    return planOf(tensorsAt(index));
}

QModelIndex MatrixModel::index(int row, int column, const QModelIndex& parent) const
{
    return hasIndex(row, column, parent)
        ? createIndex(row, column, parent.isValid() ? static_cast<quintptr>(parent.row()) + 1 : 0)
        : QModelIndex();
}

QModelIndex MatrixModel::parent(const QModelIndex& child) const
{
    return child.isValid() && child.internalId() != 0
        ? createIndex(static_cast<int>(child.internalId() - 1), 0, quintptr{0})
        : QModelIndex();
}

int MatrixModel::rowCount(const QModelIndex& parent) const
{
    if (!parent.isValid())
        return static_cast<int>(m_nodes.size());
    return parent.column() == 0 && isGroup(parent) ? static_cast<int>(tensorsAt(parent).size()) : 0;
}

int MatrixModel::columnCount(const QModelIndex& /*parent*/) const
{
    return FirstTierColumn + static_cast<int>(m_columns.size());
}

} // namespace tierscope::ui
