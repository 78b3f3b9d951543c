#include "running/trade_off_panel.h"

#include "actions/make_mix.h"
#include "actions/running.h"
#include "base/error.h"
#include "base/text.h"
#include "common/placement_button.h"
#include "common/theme.h"
#include "eval/sensitivity/sensitivity.h"
#include "planning/typed_size.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QSlider>
#include <QToolButton>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

constexpr int kSliderSteps = 400;

QComboBox* makeBudgetKinds(const Model& model)
{
    const bool hasCard = model.target().traits().takesPlacement;
    auto* kinds =
        named(new Choice({QObject::tr("Download"), hasCard ? QObject::tr("Graphics card") : QObject::tr("Memory")}),
              "budgetKind", QObject::tr("What the budget bounds"));
    kinds->setToolTip(plainTooltip(
        hasCard ? QObject::tr("A graphics card holds the weights, the KV cache and llama.cpp's working buffers.")
                : QObject::tr("Memory is the weights once loaded. Leave room for the runtime's working buffers.")));
    return kinds;
}

} // namespace

TradeOffPanel::TradeOffPanel(Document& document)
    : m_document(document)
    , m_tradeOff(new TradeOff(document, this))
    , m_kind(makeBudgetKinds(document.model()))
    , m_budget(named(new QLineEdit, "budget", tr("Budget")))
    , m_slider(named(new QSlider(Qt::Horizontal), "budgetSlider", tr("Budget")))
    , m_workload(new WorkloadChoice(document.model(), "measureWorkload"))
    , m_basis(named(makeParagraph({}, Tone::Muted), "damageBasis", tr("Where the predictions come from")))
    , m_run(new RunStatus(document, "measureRun"))
{
    auto* fit = named(new QPushButton(tr("Fit")), "fit", tr("Fit the plan to the budget"));
    fit->setToolTip(plainTooltip(tr("Picks the mix with the least predicted damage that fits. Pinned tensors stay.")));
    m_budget->setToolTip(plainTooltip(tr("Such as 350 MB, 1.5 GiB or 4.2 bpw.")));
    m_budget->setPlaceholderText(tr("350 MB"));
    m_slider->setRange(0, kSliderSteps);
    m_slider->setPageStep(kSliderSteps / 20);
    m_slider->setTracking(false);
    m_basis->setAlignment(Qt::AlignTop);
    m_basis->setFont(scaledFont(m_basis->font(), 0.92));
    m_basis->setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Ignored);

    auto* side = new QWidget;
    side->setFixedWidth(fontMetrics().averageCharWidth() * 52);
    auto* rows = new QVBoxLayout(side);
    rows->setContentsMargins({});
    rows->setSpacing(4);
    const auto addRow = [](QBoxLayout& row, std::initializer_list<QWidget*> widgets, QWidget* widest) {
        row.setContentsMargins({});
        row.setSpacing(6);
        for (QWidget* widget : widgets)
            row.addWidget(widget, widget == widest ? 1 : 0);
        return &row;
    };
    rows->addLayout(addRow(*new QHBoxLayout, {m_kind, m_budget, fit}, m_budget));
    auto* placement = new PlacementButton(document.model(), "budgetPlacement");
    placement->hide();
    rows->addWidget(placement, 0, Qt::AlignLeft);
    QToolButton* tiers =
        makeMenuButton(tr("Allowed tiers"), "allowedTiers", [this](QMenu& menu) { fillTierMenu(menu); });
    rows->addLayout(addRow(*new QHBoxLayout, {m_slider, tiers}, m_slider));
    auto* measuring = new QWidget;
    QToolButton* menu = makeMenuButton(tr("Measure"), "measureMenu", [this](QMenu& list) { fillMeasureMenu(list); });
    addRow(*new QHBoxLayout(measuring), {menu, makeLabel(tr("sensitivities on")), m_workload}, m_workload);
    rows->addWidget(measuring);
    rows->addWidget(m_basis, 1);
    rows->addWidget(m_run, 1);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 4, 0, 0);
    layout->addWidget(side);
    layout->addWidget(savable(makeTradeOffPlot(*m_tradeOff), document), 1);

    const auto setGauge = [this, placement] {
        const auto kind = static_cast<SizeGauge::Kind>(m_kind->currentIndex());
        placement->setVisible(kind == SizeGauge::Kind::Memory && m_document.model().target().traits().takesPlacement);
        m_tradeOff->setGauge({kind, placement->placement()});
    };
    placement->setPlacement(document.plan().placement.value_or(Placement()));
    connect(m_kind, &QComboBox::activated, this, setGauge);
    connect(placement, &PlacementButton::chosen, this, setGauge);
    connect(fit, &QPushButton::clicked, this, &TradeOffPanel::fitToField);
    connect(m_budget, &QLineEdit::returnPressed, this, &TradeOffPanel::fitToField);
    connect(m_slider, &QSlider::sliderMoved, this,
            [this](int position) { m_budget->setText(qs(formatBytes(bytesAt(position)))); });
    connect(m_slider, &QSlider::valueChanged, this, [this](int position) {
        // A slider that is disabled in mid-drag lets go, and by then the frontier is gone.
        if (m_tradeOff->view().frontier.empty())
            return;
        m_budget->setText(qs(formatBytes(bytesAt(position))));
        m_tradeOff->fitTo(bytesAt(position));
    });
    connect(m_tradeOff, &TradeOff::changed, this, &TradeOffPanel::followPlan);
    connect(m_run, &RunStatus::runningChanged, measuring, &QWidget::setHidden);
    connect(m_run, &RunStatus::runningChanged, m_basis, &QWidget::setHidden);
    for (const auto signal : {&Document::damageChanged, &Document::planChanged})
        connect(&document, signal, this, &TradeOffPanel::showBasis);
    followPlan();
    showBasis();
}

void TradeOffPanel::showEvent(QShowEvent* /*event*/)
{
    m_tradeOff->setWatched(true);
}

void TradeOffPanel::hideEvent(QHideEvent* /*event*/)
{
    m_tradeOff->setWatched(false);
}

void TradeOffPanel::fillTierMenu(QMenu& menu)
{
    const Model& model = m_document.model();
    const Tiers now = m_tradeOff->allowed().empty() ? mainstreamTiers(model) : m_tradeOff->allowed();
    addChoice(menu, tr("The mainstream ones"), m_tradeOff->allowed().empty(), [this] { m_tradeOff->setAllowed({}); });
    menu.addSeparator();
    for (const Tier* tier : model.tiers()) {
        QAction* action = addChoice(menu, qs(tier->name), std::ranges::count(now, tier) > 0, [this, now, tier] {
            Tiers tiers = now;
            if (std::erase(tiers, tier) == 0)
                tiers.push_back(tier);
            m_tradeOff->setAllowed(std::move(tiers));
        });
        action->setToolTip(plainTooltip(qs(tier->sentence)));
    }
}

void TradeOffPanel::fillMeasureMenu(QMenu& menu)
{
    menu.addAction(tr("&Quickly…"), this, [this] { measure(false); })
        ->setToolTip(plainTooltip(tr("Runs the model about once for every three tensors.")));
    menu.addAction(tr("&Thoroughly…"), this, [this] { measure(true); })
        ->setToolTip(plainTooltip(tr("Runs the model once for each tensor.")));
    menu.addSeparator();
    menu.addAction(tr("&Open a sensitivity file…"), this, &TradeOffPanel::openSensitivities);
    menu.addAction(tr("Use the &priors"), this, &TradeOffPanel::usePriors)
        ->setEnabled(m_document.damage().measured() != nullptr);
}

void TradeOffPanel::fitToField()
{
    try {
        m_tradeOff->fitTo(
            parseSize(m_budget->text().toStdString(), m_document.model().source().weights(), "The budget"));
        m_budget->setModified(false);
    } catch (const UsageError& error) {
        emit m_document.failed(qs(error.what()));
    }
}

/// The slider is logarithmic, from the smallest mix to the most faithful.
uint64_t TradeOffPanel::bytesAt(int position) const
{
    const std::vector<Fitter::Point>& frontier = m_tradeOff->view().frontier;
    const auto least = static_cast<double>(frontier.front().bytes);
    const double range = static_cast<double>(frontier.back().bytes) / least;
    return static_cast<uint64_t>(std::ceil(least * std::pow(range, static_cast<double>(position) / kSliderSteps)));
}

void TradeOffPanel::followPlan()
{
    const auto& [frontier, marks] = m_tradeOff->view();
    m_slider->setEnabled(frontier.size() > 1);
    if (frontier.size() < 2 || marks.empty() || marks.back().kind != TradeOff::Mark::Kind::Plan
        || m_slider->isSliderDown())
        return;
    const uint64_t bytes = marks.back().point.bytes;
    if (!m_budget->isModified() && !m_budget->hasFocus() && !m_slider->hasFocus())
        m_budget->setText(qs(formatBytes(bytes)));
    // A fit often lands a little under its budget, and that must not push the slider back against the arrow keys.
    if (m_slider->hasFocus() && bytes <= bytesAt(m_slider->value()))
        return;
    const QSignalBlocker blocker(m_slider);
    int position = 0;
    while (position < kSliderSteps && bytesAt(position) < bytes)
        ++position;
    m_slider->setValue(position);
}

void TradeOffPanel::showBasis()
{
    const QString notes = joinedLines(m_document.damage().notes(m_document.plan().options));
    m_basis->setText(notes);
    m_basis->setToolTip(plainTooltip(notes));
}

void TradeOffPanel::measure(bool isThorough)
{
    const Model& model = m_document.model();
    const auto folder =
        model.source().isSynthetic() ? pathOf(QDir::homePath()) : model.source().namesake().parent_path();
    const QString path = QFileDialog::getSaveFileName(
        this, tr("Save the sensitivities"), pathText(folder / model.source().namesake().stem()) + ".sensitivity.json",
        tr("Sensitivity files (*.json)"));
    if (path.isEmpty())
        return;
    const MeasureOptions options{isThorough, RunPreferences::remembered().baseline, m_document.plan().options,
                                 Cache::forThisUser(), pathOf(path)};
    m_run->start(
        [model = m_document.sharedModel(), request = m_workload->request(), options](const Task& task) {
            return std::make_shared<const DamageModel>(*model, findSensitivities(model, {request}, options, task));
        },
        [this](DamageModelPtr damage) {
            m_document.setDamage(tr("Use the measured sensitivities"), std::move(damage));
        });
}

void TradeOffPanel::openSensitivities()
{
    const QString path = QFileDialog::getOpenFileName(this, tr("Open sensitivities"),
                                                      pathText(m_document.model().source().namesake().parent_path()),
                                                      tr("Sensitivity files (*.json);;All files (*)"));
    if (path.isEmpty())
        return;
    m_run->start(
        [model = m_document.sharedModel(), path = pathOf(path)](const Task&) { return openDamageModel(*model, path); },
        [this](DamageModelPtr damage) { m_document.setDamage(tr("Use a sensitivity file"), std::move(damage)); });
}

void TradeOffPanel::usePriors()
{
    // The priors read the final norm from the file.
    m_run->start([model = m_document.sharedModel()](const Task&) { return openDamageModel(*model, {}); },
                 [this](DamageModelPtr damage) { m_document.setDamage(tr("Use the priors"), std::move(damage)); });
}

} // namespace tierscope::ui
