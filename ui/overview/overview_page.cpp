#include "overview/overview_page.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/matrix_view.h"
#include "overview/expert_view.h"
#include "overview/map_legend.h"
#include "overview/tier_strip.h"
#include "plots/picture.h"
#include "report/colours.h"

#include <QKeyEvent>
#include <QPushButton>
#include <QSettings>
#include <QStackedWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

namespace {

constexpr const char* kOverviewFigureKey = "overview/figure";

/// More is worse.
double heatValueOf(const Totals& totals, Figure figure)
{
    const double value = totals.value(figure == Figure::Snr ? Figure::RelativeError : figure);
    return std::isfinite(value) ? value : NAN;
}

QString legendText(Figure figure, double value)
{
    switch (figure) {
    case Figure::Mse:
    case Figure::Damage:
    case Figure::LargestError: return qs(formatError(value));
    case Figure::Snr: return value > 0 ? QString::number(-20 * std::log10(value), 'f', 1) + " dB" : "∞";
    case Figure::Bytes: return qs(formatBytes(static_cast<uint64_t>(value)));
    default: return QString::number(100 * value, 'g', 3) + '%';
    }
}

} // namespace

OverviewPage::OverviewPage(Document& document, const MatrixModel& matrix)
    : m_document(document)
    , m_matrix(matrix)
    , m_map(new HeatMap("overviewMap", tr("Every tensor, layer by role")))
    , m_strip(new TierStrip(document, matrix))
    , m_legend(new MapLegend)
    , m_caption(makeCaption("overviewCaption", tr("What the overview shows")))
    , m_figure(named(new Choice, "overviewFigure", tr("Figure shown")))
    , m_experts(named(new QPushButton(tr("Experts")), "showExperts", tr("Show each layer's experts")))
    , m_pages(new QStackedWidget)
    , m_choices(makeChoices())
    , m_cells(document.model().tensors().size())
    , m_layers(document.grid().layers.size())
    , m_lastMode(mode())
{
    const LayerGrid& grid = document.grid();
    for (size_t cell = 0; cell < grid.cells.size(); ++cell) {
        m_cells[grid.cells[cell].tensor] = cell;
        const auto after = std::ranges::upper_bound(grid.layers, grid.cells[cell].left, {}, &LayerGrid::Span::left);
        if (grid.cells[cell].caption.empty())
            m_layers[static_cast<size_t>(after - grid.layers.begin()) - 1].push_back(grid.cells[cell].tensor);
    }
    m_pages->addWidget(makeMapPage());
    if (ExpertView::suits(document.model()))
        m_pages->addWidget(new ExpertView(document));
    m_experts->setHidden(m_pages->count() < 2);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    m_strip->setContentsMargins(10, 2, 8, 0);
    layout->addWidget(m_strip);
    layout->addWidget(m_pages, 1);
    setFocusProxy(m_map);

    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &OverviewPage::refresh);
    // Figures arrive many times a second, and a goal that is dragged changes the plan as often.
    const auto refreshSoon = [this] {
        if (!m_pause.isActive())
            m_pause.start(m_cells.size() < 1000 ? 30 : 200);
    };
    for (const auto signal : {&Document::figuresChanged, &Document::planChanged})
        connect(&document, signal, this, refreshSoon);
    connect(&document, &Document::viewedTierChanged, this, &OverviewPage::refresh);
    connect(&document, &Document::selectionChanged, this, &OverviewPage::showSelection);
    connect(&matrix, &MatrixModel::modelReset, this, [this] {
        m_passes.clear();
        refresh();
    });
    connect(m_strip, &TierStrip::clicked, this, [this] {
        if (mode() < 0)
            setMode(m_lastMode < 0 ? static_cast<int>(Figure::Damage) : m_lastMode);
        setFocus();
    });
}

QWidget* OverviewPage::makeChoices()
{
    const auto add = [this](const QString& name, int mode, const QString& explanation) {
        m_figure->addItem(name, mode);
        m_figure->setItemData(m_figure->count() - 1, plainTooltip(explanation), Qt::ToolTipRole);
    };
    add(tr("The plan's bits"), kPlanBits, tr("The tier that each tensor is exported at."));
    for (int figure = 0; const FigureInfo& info : figureInfos())
        add(info.name, figure++, info.explanation);
    const int usual = m_figure->findData(static_cast<int>(Figure::Damage));
    const int remembered = m_figure->findData(QSettings().value(kOverviewFigureKey, m_figure->itemData(usual)).toInt());
    m_figure->setCurrentIndex(remembered < 0 ? usual : remembered);
    m_figure->setToolTip(plainTooltip(tr("The figure that the colours show.")));
    connect(m_figure, &QComboBox::activated, this, [this] {
        if (mode() != kDifferences)
            QSettings().setValue(kOverviewFigureKey, m_lastMode = mode());
        refresh();
        setFocus();
    });
    m_experts->setCheckable(true);
    connect(m_experts, &QPushButton::toggled, this, [this](bool isOn) {
        m_pages->setCurrentIndex(int{isOn});
        m_figure->setDisabled(isOn);
        m_strip->setIdle(!isOn && mode() < 0);
        setFocusProxy(isOn ? m_pages->currentWidget() : m_map);
        setFocus();
        refresh();
    });
    auto* choices = new QWidget;
    auto* layout = new QHBoxLayout(choices);
    layout->setContentsMargins({});
    layout->addWidget(m_figure);
    layout->addWidget(m_experts);
    return choices;
}

QWidget* OverviewPage::makeMapPage()
{
    m_map->setGrid(m_document.grid());
    if (m_document.grid().cells.empty())
        m_map->setNotice(tr("No tensor of this model can be quantised. The matrix lists what it holds."));
    m_map->setToolTip(
        plainTooltip(tr("Drag over cells, or click a label, to select. Enter assigns the tier in view.")));
    m_map->textOf = [this](size_t cell) { return textOf(m_map->grid().cells[cell].tensor); };
    m_map->tooltipOf = [this](size_t cell) {
        const size_t& tensor = m_map->grid().cells[cell].tensor;
        const Tier* tier = mode() < 0 ? nullptr : m_document.viewedTier();
        return plainTooltip(
            mode() == kDifferences ? describe({tensor}) : totalsOf(m_document, {&tensor, 1}, tier).description(),
            tr("%1 as %2")
                .arg(qs(m_document.tensor(tensor).label), qs(tier ? tier->name : m_document.outcome(tensor).name)));
    };
    connect(m_map, &HeatMap::picked, this, [this](std::span<const size_t> cells, std::optional<size_t> current) {
        m_document.select(tensorsOf(cells),
                          current ? std::optional(m_map->grid().cells[*current].tensor) : std::nullopt);
    });
    connect(m_map, &HeatMap::hovered, this, [this](std::span<const size_t> cells, const QString& label) {
        showCaption(cells, label);
        emit choiceHovered(tensorsOf(cells), cells.empty() || mode() < 0 ? nullptr : m_document.viewedTier());
    });
    connect(m_map, &HeatMap::doubleClicked, this, [this] {
        if (mode() >= 0)
            m_document.assignViewedTier();
    });
    auto* foot = new QHBoxLayout;
    foot->setContentsMargins(10, 0, 6, 0);
    foot->addWidget(m_caption, 1);
    foot->addWidget(m_legend);
    auto* page = named(new QWidget, "overview", {});
    auto* layout = new QVBoxLayout(page);
    layout->setContentsMargins(0, 0, 0, 3);
    layout->setSpacing(2);
    layout->addWidget(m_map, 1);
    layout->addLayout(foot);
    addActions(savable(page, m_document)->actions());
    page->setContextMenuPolicy(Qt::NoContextMenu);
    setContextMenuPolicy(Qt::ActionsContextMenu);
    return page;
}

int OverviewPage::mode() const
{
    return m_figure->currentData().toInt();
}

void OverviewPage::setMode(int mode)
{
    m_figure->setCurrentIndex(m_figure->findData(mode));
    refresh();
}

void OverviewPage::showDifferences(const std::vector<Snapshot>& mixes)
{
    const bool isNewPair = !std::ranges::equal(mixes, m_compared, {}, &Snapshot::name, &Snapshot::name);
    m_compared = mixes;
    const int place = m_figure->findData(kDifferences);
    if (mixes.empty()) {
        setMode(mode() == kDifferences ? m_lastMode : mode());
        return m_figure->removeItem(place);
    }
    if (place < 0)
        m_figure->addItem(tr("Differences"), kDifferences);
    setMode(isNewPair ? kDifferences : mode());
}

bool OverviewPage::event(QEvent* event)
{
    if (event->type() == QEvent::Show) {
        refresh();
        showSelection();
    } else if (event->type() == QEvent::PaletteChange || event->type() == QEvent::StyleChange) {
        m_pause.start(0);
    }
    return QWidget::event(event);
}

void OverviewPage::keyPressEvent(QKeyEvent* event)
{
    // Enter would assign a tier that the colours do not show.
    const bool isUnseen = mode() < 0 && !m_experts->isChecked() && !m_matrix.settings().tierOfKey(event->key());
    if (event->matches(QKeySequence::Copy))
        copyAsTsv(m_matrix, m_document);
    else if (isUnseen || !assignByKey(*event, m_matrix.settings(), m_document))
        QWidget::keyPressEvent(event);
}

std::vector<size_t> OverviewPage::tensorsOf(std::span<const size_t> cells) const
{
    std::vector<size_t> tensors;
    tensors.reserve(cells.size());
    for (const size_t cell : cells)
        tensors.push_back(m_map->grid().cells[cell].tensor);
    return tensors;
}

void OverviewPage::showSelection()
{
    if (!isVisible())
        return;
    std::vector<size_t> cells;
    for (const size_t tensor : m_document.selection()) {
        if (const std::optional<size_t> cell = m_cells[tensor])
            cells.push_back(*cell);
    }
    const std::optional<size_t> current = m_document.current();
    m_map->setSelection(cells, current ? m_cells[*current] : std::nullopt);
}

void OverviewPage::refresh()
{
    if (!m_map->isVisible())
        return;
    if (m_passes.empty()) {
        m_passes.resize(m_cells.size());
        for (const size_t tensor : m_matrix.settings().filter.apply(m_document))
            m_passes[tensor] = true;
    }
    std::vector<HeatMap::CellLook> looks;
    looks.reserve(m_map->grid().cells.size());
    for (const LayerGrid::Cell& cell : m_map->grid().cells)
        looks.push_back({.isHidden = !m_passes[cell.tensor]});
    std::vector<double> bars(m_layers.size());
    if (mode() == kDifferences)
        colourByDifference(looks);
    else if (mode() == kPlanBits)
        colourByTier(looks, bars);
    else
        colourByFigure(looks, bars);
    m_map->setLooks(std::move(looks), std::move(bars));
    m_strip->setIdle(mode() < 0);
    if (!m_isHovering)
        showCaption({}, {});
}

void OverviewPage::colourByFigure(std::vector<HeatMap::CellLook>& looks, std::vector<double>& bars)
{
    const auto figure = static_cast<Figure>(mode());
    const std::vector<LayerGrid::Cell>& cells = m_map->grid().cells;
    std::vector<double> values(cells.size(), NAN);
    // An embedding or a head is many times a layer's tensor, and would leave all those one colour.
    std::vector<double> layered;
    for (size_t cell = 0; cell < cells.size(); ++cell) {
        if (looks[cell].isHidden)
            continue;
        values[cell] = heatValueOf(totalsOf(m_document, {&cells[cell].tensor, 1}, m_document.viewedTier()), figure);
        if (cells[cell].caption.empty() && !std::isnan(values[cell]))
            layered.push_back(values[cell]);
    }
    const HeatScale scale = HeatScale::of(layered.size() > 1 ? layered : values);
    for (size_t cell = 0; cell < cells.size(); ++cell) {
        if (!std::isnan(values[cell]))
            looks[cell] = {theme().ramp(scale.positionOf(values[cell])), values[cell]};
    }
    for (size_t layer = 0; layer < bars.size(); ++layer)
        bars[layer] = heatValueOf(totalsOf(m_document, m_layers[layer], m_document.viewedTier()), figure);
    const bool isCut =
        figure != Figure::Snr && std::ranges::any_of(values, [&](double value) { return value > scale.high; });
    const bool isCutBelow =
        figure != Figure::Snr && std::ranges::any_of(values, [&](double value) { return value < 0.98 * scale.low; });
    if (std::isnan(scale.low))
        m_legend->showSwatches({});
    else
        m_legend->showRamp((isCutBelow ? "≤ " : "") + legendText(figure, scale.low),
                           (isCut ? "≥ " : "") + legendText(figure, scale.high));
}

void OverviewPage::colourByTier(std::vector<HeatMap::CellLook>& looks, std::vector<double>& bars)
{
    std::map<std::pair<double, std::string_view>, const Tier*> used;
    for (size_t cell = 0; cell < looks.size(); ++cell) {
        const Outcome& outcome = m_document.outcome(m_map->grid().cells[cell].tensor);
        looks[cell].colour = colourOf(outcome.tier);
        used[{outcome.tier ? -outcome.tier->nominalBits() : 0, outcome.name}] = outcome.tier;
    }
    for (size_t layer = 0; layer < bars.size(); ++layer) {
        const Totals totals = totalsOf(m_document, m_layers[layer], nullptr);
        bars[layer] = bitsPerWeight(totals.bytes, totals.storableWeights);
    }
    std::vector<std::pair<QColor, QString>> swatches;
    swatches.reserve(used.size());
    for (const auto& [key, tier] : used)
        swatches.emplace_back(colourOf(tier), qs(key.second));
    m_legend->showSwatches(std::move(swatches));
}

void OverviewPage::colourByDifference(std::vector<HeatMap::CellLook>& looks)
{
    const QColor more(theme().isDark ? 0x3F83C9 : 0x4C8FD1);
    const QColor fewer = theme().ramp(0.7);
    for (size_t cell = 0; cell < looks.size(); ++cell) {
        const size_t tensor = m_map->grid().cells[cell].tensor;
        const Outcome first = outcomeOf(m_document.model(), tensor, m_compared.front().plan);
        const Outcome second = outcomeOf(m_document.model(), tensor, m_compared.back().plan);
        const double bits = bitsPerWeight(first.bytes, m_document.tensor(tensor).weights())
            - bitsPerWeight(second.bytes, m_document.tensor(tensor).weights());
        looks[cell].colour = first.name == second.name ? theme().band
            : std::abs(bits) < 0.005                   ? theme().faint
                                     : blend(theme().surface, bits > 0 ? more : fewer, 0.35 + std::abs(bits) / 4);
        looks[cell].rank = std::abs(bits);
    }
    const auto shortened = [this](const Snapshot& mix) {
        return fontMetrics().elidedText(qs(mix.name), Qt::ElideMiddle, fontMetrics().averageCharWidth() * 18);
    };
    m_legend->showSwatches({{more, tr("%1 has more bits").arg(shortened(m_compared.front()))},
                            {fewer, tr("%1 has more bits").arg(shortened(m_compared.back()))},
                            {theme().faint, tr("other type, same bits")}});
}

QString OverviewPage::textOf(size_t tensor) const
{
    const auto bitsIn = [&](const Plan& plan) {
        return bitsPerWeight(outcomeOf(m_document.model(), tensor, plan).bytes, m_document.tensor(tensor).weights());
    };
    if (mode() == kPlanBits)
        return QString::number(bitsPerWeight(m_document.outcome(tensor).bytes, m_document.tensor(tensor).weights()),
                               'f', 1);
    if (mode() != kDifferences)
        return totalsOf(m_document, {&tensor, 1}, m_document.viewedTier()).text(static_cast<Figure>(mode()));
    const double bits = bitsIn(m_compared.front().plan) - bitsIn(m_compared.back().plan);
    return std::abs(bits) < 0.05 ? QString() : (bits > 0 ? "+" : "−") + QString::number(std::abs(bits), 'f', 1);
}

QString OverviewPage::describe(const std::vector<size_t>& tensors) const
{
    const Model& model = m_document.model();
    if (mode() == kDifferences) {
        const auto nameIn = [&](size_t tensor, const Snapshot& mix) {
            return qs(outcomeOf(model, tensor, mix.plan).name);
        };
        if (tensors.size() == 1)
            return tr("%1 in %2, and %3 in %4")
                .arg(nameIn(tensors.front(), m_compared.front()), qs(m_compared.front().name),
                     nameIn(tensors.front(), m_compared.back()), qs(m_compared.back().name));
        const auto differs = [&](size_t tensor) {
            return outcomeOf(model, tensor, m_compared.front().plan).name
                != outcomeOf(model, tensor, m_compared.back().plan).name;
        };
        return tr("%1 of %2 differ")
            .arg(std::ranges::count_if(tensors, differs))
            .arg(qs(countOf(tensors.size(), "tensor")));
    }
    const Tier* tier = mode() == kPlanBits ? nullptr : m_document.viewedTier();
    const Totals totals = totalsOf(m_document, tensors, tier);
    if (mode() == kPlanBits)
        return tr("%1%2 bits per weight, %3")
            .arg(tensors.size() == 1 ? qs(m_document.outcome(tensors.front()).name) + ", " : QString(),
                 qs(formatBits(bitsPerWeight(totals.bytes, totals.storableWeights))), totals.text(Figure::Bytes));
    const auto figure = static_cast<Figure>(mode());
    const QString at = tier   ? qs(tier->name)
        : tensors.size() == 1 ? qs(m_document.outcome(tensors.front()).name)
                              : tr("the plan's tiers");
    if (std::isnan(totals.value(figure)) && totals.pending == 0 && totals.measurement)
        return tr("this figure needs a calibration");
    const QString name =
        figure == Figure::Mse || figure == Figure::Snr ? infoOf(figure).name : QString(infoOf(figure).name).toLower();
    QString text = tr("%1 %2 at %3").arg(name, totals.markedText(figure), at);
    if (tier && tier->showsSparsity && figure != Figure::Sparsity && totals.measurement)
        text += tr(", with %1 zeros").arg(totals.text(Figure::Sparsity));
    if (!tier || totals.pending > 0 || totals.storable == tensors.size())
        return text;
    const Cell* cell = m_document.cell(tensors.front(), *tier);
    if (tensors.size() > 1 || !cell)
        return tr("%1. Only %2 of %3 support it")
            .arg(text)
            .arg(totals.storable)
            .arg(qs(countOf(tensors.size(), "tensor")));
    return tr("%1cannot be stored as %2, since %3")
        .arg(totals.measurement ? text + tr(". It ") : QString(), at, qs(cell->offer.unavailable));
}

void OverviewPage::showCaption(std::span<const size_t> cells, const QString& label)
{
    m_isHovering = !cells.empty();
    std::vector<size_t> tensors = tensorsOf(cells);
    for (const LayerGrid::Cell& cell :
         std::span(m_map->grid().cells).first(cells.empty() ? m_map->grid().cells.size() : 0)) {
        if (m_passes.empty() || m_passes[cell.tensor])
            tensors.push_back(cell.tensor);
    }
    const QString subject = cells.empty()
        ? (tensors.size() < m_map->grid().cells.size() ? tr("The tensors that match") : tr("All these tensors"))
        : label.isEmpty() ? withoutWeight(m_document.tensor(tensors.front()).label)
                          : label;
    setCaption(*m_caption,
               tensors.empty() ? (m_map->grid().cells.empty() ? QString() : tr("No tensor here matches the filter."))
                               : subject + ": " + describe(tensors));
    setTone(m_caption, m_isHovering ? Tone::Normal : Tone::Muted);
}

} // namespace tierscope::ui
