#include "overview/expert_view.h"

#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "overview/heat_map.h"
#include "overview/map_legend.h"
#include "report/colours.h"

#include <QGridLayout>

#include <numeric>

namespace tierscope::ui {

namespace {

/// What is read of each expert of each tensor at least, and of the whole model where that allows more.
constexpr uint64_t kLeastExpertWeights = 16'384;
constexpr uint64_t kExpertSampleWeights = 200'000'000;
constexpr size_t kMostShownExperts = 4096;

bool hasExperts(const Tensor& tensor)
{
    return isRouted(tensor.role) && tensor.experts > 1 && tensor.experts <= kMostShownExperts && tensor.isAdjustable()
        && tensor.isDecodable();
}

/// Each expert's relative error over all the tensors.
std::vector<double> errorsByExpert(const std::vector<DetailRequest>& tensors, size_t experts, const Task& task)
{
    std::vector<double> errors(experts);
    std::vector<double> signal(experts);
    for (const DetailRequest& request : tensors) {
        const std::vector<ExpertSample> samples = sampleExperts(request, task);
        for (size_t expert = 0; expert < samples.size(); ++expert) {
            errors[expert] += samples[expert].statistics.nonFinite > 0 ? NAN : samples[expert].errors.squaredError;
            signal[expert] += samples[expert].statistics.sumSquares;
        }
    }
    std::ranges::transform(errors, signal, errors.begin(),
                           [](double error, double size) { return std::sqrt(error / size); });
    return errors;
}

} // namespace

bool ExpertView::suits(const Model& model)
{
    return std::ranges::any_of(model.tensors(), hasExperts);
}

ExpertView::ExpertView(Document& document)
    : m_document(document)
    , m_caption(makeCaption("expertCaption", tr("The expert under the pointer")))
{
    LayerGrid grid;
    for (const size_t index : document.readingOrder()) {
        const Tensor& tensor = document.tensor(index);
        if (!hasExperts(tensor))
            continue;
        if (m_layers.empty() || document.tensor(m_layers.back().front()).group != tensor.group) {
            m_layers.emplace_back();
            grid.rows.push_back(tensor.group);
        }
        m_layers.back().push_back(index);
        m_experts = std::max(m_experts, tensor.experts);
    }
    grid.width = static_cast<double>(m_experts);
    for (size_t cell = 0; cell < m_layers.size() * m_experts; ++cell)
        grid.cells.push_back(
            {m_layers[cell / m_experts].front(), cell / m_experts, static_cast<double>(cell % m_experts)});
    for (size_t expert = 0; expert < m_experts; ++expert)
        grid.layers.push_back({std::to_string(expert), static_cast<double>(expert), 1});

    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(0, 0, 0, 3);
    layout->setSpacing(2);
    layout->addWidget(makeSide(m_errors, "expertErrors", tr("Error by layer and expert")), 0, 0);
    layout->addWidget(makeSide(m_shares, "expertShares", tr("Share of the tokens by layer and expert")), 0, 1);
    layout->addWidget(m_caption, 1, 0, 1, 2);
    m_caption->setContentsMargins(10, 0, 10, 0);
    m_shares.title->setText(tr("Share of the layer's tokens"));
    for (Side* side : {&m_errors, &m_shares}) {
        side->map->setGrid(grid);
        side->values.assign(grid.cells.size(), NAN);
    }
    emit m_errors.map->hovered({}, {});
    setFocusProxy(m_errors.map);
    for (const auto signal : {&Document::viewedTierChanged, &Document::planChanged})
        connect(&document, signal, this, &ExpertView::measure);
    connect(&document, &Document::selectionChanged, this, &ExpertView::showSelection);
}

QWidget* ExpertView::makeSide(Side& side, const char* name, const QString& spoken)
{
    side = {makeCaption("expertTitle", spoken, Tone::Heading), new HeatMap(name, spoken), new MapLegend};
    side.map->rowsAreNumbered = true;
    side.map->textOf = [&side](size_t cell) {
        return std::isnan(side.values[cell]) ? QString() : formatPercent(side.values[cell]);
    };
    side.map->tooltipOf = [this](size_t cell) { return plainTooltip(describe(cell)); };
    connect(side.map, &HeatMap::hovered, this, [this](std::span<const size_t> cells) {
        setCaption(*m_caption,
                   cells.size() == 1 ? describe(cells.front())
                                     : tr("Experts run across. GGUF stores all of a layer's experts in one tensor of "
                                          "one type, so a click selects the layer."));
    });
    connect(side.map, &HeatMap::picked, this, [this](std::span<const size_t> cells) {
        std::vector<size_t> tensors;
        for (size_t at = 0; at < cells.size(); ++at) {
            if (at == 0 || cells[at] / m_experts != cells[at - 1] / m_experts)
                std::ranges::copy(m_layers[cells[at] / m_experts], std::back_inserter(tensors));
        }
        m_document.select(std::move(tensors));
    });
    connect(side.map, &HeatMap::doubleClicked, &m_document, &Document::assignViewedTier);
    auto* whole = new QWidget;
    auto* layout = new QGridLayout(whole);
    layout->setContentsMargins({});
    layout->setSpacing(0);
    side.title->setContentsMargins(10, 0, 0, 0);
    layout->addWidget(side.title, 0, 0);
    layout->addWidget(side.legend, 0, 1);
    layout->addWidget(side.map, 1, 0, 1, 2);
    layout->setColumnStretch(0, 1);
    layout->setRowStretch(1, 1);
    return whole;
}

void ExpertView::showEvent(QShowEvent* /*event*/)
{
    measure();
    showSelection();
}

void ExpertView::changeEvent(QEvent* event)
{
    if ((event->type() != QEvent::PaletteChange && event->type() != QEvent::StyleChange) || m_errors.values.empty())
        return;
    showValues(m_errors);
    showValues(m_shares);
}

void ExpertView::hideEvent(QHideEvent* /*event*/)
{
    if (m_job.isRunning())
        m_asked.reset();
    m_job.cancel();
}

QString ExpertView::describe(size_t cell) const
{
    const auto figure = [](double value) { return std::isnan(value) ? "…" : formatPercent(value); };
    return tr("%1, expert %2: relative error %3%4")
        .arg(qs(m_errors.map->grid().rows[cell / m_experts]), QString::number(cell % m_experts),
             figure(m_errors.values[cell]),
             std::isnan(m_shares.values[cell])
                 ? QString()
                 : tr(", and %1 of the tokens that the layer's experts saw").arg(figure(m_shares.values[cell])));
}

void ExpertView::showValues(const Side& side)
{
    const HeatScale scale = HeatScale::of(side.values);
    std::vector<HeatMap::CellLook> looks;
    looks.reserve(side.values.size());
    for (const double value : side.values)
        looks.push_back(std::isnan(value) ? HeatMap::CellLook()
                                          : HeatMap::CellLook{theme().ramp(scale.positionOf(value)), value});
    side.map->setLooks(std::move(looks));
    if (std::isnan(scale.low))
        side.legend->showSwatches({});
    else
        side.legend->showRamp(QString::number(100 * scale.low, 'g', 3) + '%',
                              QString::number(100 * scale.high, 'g', 3) + '%');
}

void ExpertView::showSelection()
{
    if (!isVisible())
        return;
    std::vector<size_t> cells;
    for (size_t layer = 0; layer < m_layers.size(); ++layer) {
        if (std::ranges::find_first_of(m_layers[layer], m_document.selection()) == m_layers[layer].end())
            continue;
        for (size_t expert = 0; expert < m_experts; ++expert)
            cells.push_back(layer * m_experts + expert);
    }
    for (const Side* side : {&m_errors, &m_shares})
        side->map->setSelection(cells, cells.empty() ? std::nullopt : std::optional(cells.front()));
}

void ExpertView::readShares()
{
    std::ranges::fill(m_shares.values, NAN);
    const Importance* importance = m_document.plan().options.importance.get();
    bool isKnown = false;
    for (size_t layer = 0; importance && layer < m_layers.size(); ++layer) {
        const std::vector<float>& tokens = importance->tokensByExpert(m_layers[layer].front());
        const double total = std::accumulate(tokens.begin(), tokens.end(), 0.0);
        for (size_t expert = 0; total > 0 && expert < tokens.size(); ++expert)
            m_shares.values[layer * m_experts + expert] = tokens[expert] / total;
        isKnown |= total > 0;
    }
    m_shares.map->setNotice(
        isKnown ? QString()
                : tr("Calibrate the model, under Options or with Best mix, to see how many tokens each expert gets."));
    showValues(m_shares);
}

void ExpertView::measure()
{
    if (!isVisible())
        return;
    const Model& model = m_document.model();
    const PlanOptions& options = m_document.plan().options;
    const Tier* viewed = m_document.viewedTier();
    m_errors.title->setText(
        tr("Relative error at %1, from a sample").arg(viewed ? qs(viewed->name) : tr("the plan's tiers")));
    Tiers tiers;
    std::vector<std::vector<DetailRequest>> requests(m_layers.size());
    for (size_t layer = 0; layer < m_layers.size(); ++layer) {
        for (const size_t index : m_layers[layer]) {
            const Tier* tier = tiers.emplace_back(viewed ? viewed : m_document.outcome(index).tier);
            const Offer offer = tier ? model.target().offer(index, *tier, options) : Offer{.copies = true};
            const TensorFigures* figures = m_document.figuresOf(index);
            if (offer.codec || offer.copies)
                requests[layer].push_back(
                    {m_document.tensor(index),
                     index,
                     offer.copies ? nullptr : offer.codec,
                     options,
                     figures ? figures->statistics : std::nullopt,
                     {},
                     model.source().isSampled() || (tier && tier->isGrid())
                         ? kLeastExpertWeights
                         : std::max<uint64_t>(kLeastExpertWeights,
                                              kExpertSampleWeights
                                                  / (m_errors.values.size() * m_layers[layer].size()))});
        }
    }
    if (std::exchange(m_asked, std::pair(tiers, options)) == m_asked)
        return;
    readShares();
    std::ranges::fill(m_errors.values, NAN);
    showValues(m_errors);
    const bool isAnyAble = !std::ranges::all_of(requests, &std::vector<DetailRequest>::empty);
    m_errors.map->setNotice(isAnyAble ? QString() : tr("The experts cannot be stored at this tier."));
    m_job.start(
        [this, keptOpen = m_document.sharedModel(), requests, experts = m_experts](const std::stop_token& stop) {
            std::vector<double> all;
            const auto start = std::chrono::steady_clock::now();
            for (int shown = 0; const std::vector<DetailRequest>& layer : requests) {
                std::ranges::copy(errorsByExpert(layer, experts, {.stop = stop}), std::back_inserter(all));
                if (std::chrono::steady_clock::now() - start < shown * std::chrono::milliseconds(150))
                    continue;
                ++shown;
                Job::post(stop, [this, all] {
                    std::ranges::copy(all, m_errors.values.begin());
                    showValues(m_errors);
                });
            }
            return all;
        },
        [this](std::vector<double> all) {
            m_errors.values = std::move(all);
            showValues(m_errors);
        },
        m_document.reportFailure());
}

} // namespace tierscope::ui
