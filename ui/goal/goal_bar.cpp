#include "goal/goal_bar.h"

#include "base/text.h"
#include "base/typed_size.h"
#include "common/placement_button.h"
#include "common/widgets.h"
#include "eval/scoring/evaluation.h"
#include "running/workload_choice.h"

#include <QHBoxLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QSlider>

namespace tierscope::ui {
namespace {

constexpr int kSliderSteps = 400;

QComboBox* makeGoalKinds(const Model& model)
{
    const bool hasGpu = model.target().traits().takesPlacement;
    auto* kinds = named(new Choice({QObject::tr("File size"), hasGpu ? QObject::tr("GPU") : QObject::tr("Memory"),
                                    QObject::tr("Bits per weight"), QObject::tr("Quality")}),
                        "goalKind", QObject::tr("What the goal bounds"));
    kinds->setToolTip(plainTooltip(
        QObject::tr("What the goal bounds. ")
        + (hasGpu ? QObject::tr("A GPU holds the weights, the KV cache and llama.cpp's working buffers.")
                  : QObject::tr("Memory is the weights once loaded. Leave room for the runtime's working buffers."))
        + QObject::tr(" A quality is the most loss, in the model's own damage: for a language model, KL divergence.")));
    return kinds;
}

/// In the order of Device.
QComboBox* makeDevices()
{
    auto* devices = named(new Choice({QObject::tr("any device"), QObject::tr("a CPU"), QObject::tr("a GPU"),
                                      QObject::tr("wasm"), QObject::tr("WebGPU")}),
                          "runsOn", qs(deviceOption().label));
    devices->setToolTip(plainTooltip(qs(deviceOption().sentence)));
    return devices;
}

} // namespace

GoalBar::GoalBar(TradeOff& tradeOff)
    : m_tradeOff(tradeOff)
    , m_document(tradeOff.document())
    , m_kind(makeGoalKinds(m_document.model()))
    , m_device(makeDevices())
    , m_field(named(new QLineEdit, "goal", tr("Goal")))
    , m_slider(named(new QSlider(Qt::Horizontal), "goalSlider", tr("Goal")))
    , m_placement(new PlacementButton(m_document.model(), "goalPlacement"))
    , m_workload(new WorkloadChoice(m_document))
{
    auto* best = named(new QPushButton(tr("Best mix")), "bestMix", tr("Make the best mix for the goal"));
    setLook(best, Look::Primary);
    best->setToolTip(plainTooltip(tr("Runs the model to learn what matters in it, fits a mix to the goal around your "
                                     "pins, and scores it. %1.")
                                      .arg(keyText("Ctrl+B"))));
    m_field->setToolTip(plainTooltip(tr("How big it may be, such as 350 MB, 1.5 GiB, 4.2 bpw or 50%, or the most loss, "
                                        "such as 0.05. Enter refits the plan. %1 comes here.")
                                         .arg(keyText("Ctrl+G"))));
    m_field->setFixedWidth(fontMetrics().averageCharWidth() * 13);
    m_slider->setToolTip(plainTooltip(tr("Smaller to the left, and closer to the original to the right.")));
    m_slider->setRange(0, kSliderSteps);
    m_slider->setPageStep(kSliderSteps / 20);
    m_slider->setMinimumWidth(80);

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(makeLabel(tr("Goal"), Tone::Heading));
    for (QWidget* widget : std::initializer_list<QWidget*>{m_kind, m_placement, m_field, m_slider, makeLabel(tr("for")),
                                                           m_device, best, makeLabel(tr("using")), m_workload})
        layout->addWidget(widget, widget == m_slider ? 1 : 0);

    connect(m_kind, &QComboBox::activated, this, &GoalBar::chooseKind);
    connect(m_placement, &PlacementButton::chosen, this, &GoalBar::chooseKind);
    connect(m_field, &QLineEdit::returnPressed, this, [this] {
        if (const std::optional<Goal> goal = typedGoal())
            m_tradeOff.fitTo(*goal);
    });
    connect(m_placement, &PlacementButton::gpuChosen, this,
            [this](uint64_t bytes) { m_tradeOff.fitTo({Goal::Kind::Memory, bytes}); });
    connect(m_device, &QComboBox::activated, this, [this](int index) {
        PlanOptions options = m_document.plan().options;
        deviceOption().set(options, static_cast<size_t>(index));
        m_document.setOptions(tr("Change what it runs on"), options);
    });
    connect(&m_document, &Document::planChanged, this, &GoalBar::follow);
    connect(m_slider, &QSlider::sliderPressed, this, [this] { ++m_gesture; });
    connect(m_slider, &QSlider::valueChanged, this, &GoalBar::slideTo);
    connect(best, &QPushButton::clicked, this, &GoalBar::requestBestMix);
    connect(&tradeOff, &TradeOff::changed, this, &GoalBar::follow);
    connect(&m_document, &Document::previewChanged, this, &GoalBar::follow);
    follow();
}

void GoalBar::focusGoal()
{
    m_field->setFocus();
    m_field->selectAll();
}

void GoalBar::requestBestMix()
{
    if (const std::optional<Goal> goal = typedGoal(); goal && m_workload->askForWhatTheModelReads()) {
        m_field->setModified(true);
        emit bestMixRequested(*goal);
    }
}

std::optional<Goal> GoalBar::typedGoal()
try {
    if (m_tradeOff.kind() == Goal::Kind::Quality) {
        const double loss = parseLoss(utf8Of(m_field->text()), "The loss");
        m_field->setModified(false);
        return Goal{Goal::Kind::Quality, currentBytes().value_or(1), loss};
    }
    if (const auto bytes = currentBytes(); bytes && !m_field->isModified() && !m_tradeOff.isFitting())
        return Goal{m_tradeOff.kind(), *bytes};
    static const QRegularExpression bareNumber(R"(^\s*[\d.,]+\s*$)");
    const bool needsUnit = m_tradeOff.kind() == Goal::Kind::Bits && bareNumber.match(m_field->text()).hasMatch();
    const uint64_t bytes = parseSize(utf8Of(m_field->text() + (needsUnit ? " bpw" : "")),
                                     sizeBasisOf(m_document.model(), m_document.plan()), "The goal");
    m_field->setModified(false);
    m_typed = {bytes, m_tradeOff.kind(), m_field->text()};
    return Goal{m_tradeOff.kind(), bytes};
} catch (const UsageError& error) {
    emit m_document.failed(qs(error.what()));
    return std::nullopt;
}

std::optional<uint64_t> GoalBar::currentBytes() const
{
    const Plan& plan = m_document.plan();
    const bool isMemory = m_tradeOff.kind() == Goal::Kind::Memory;
    if (plan.goal && (plan.goal->kind == Goal::Kind::Memory) == isMemory)
        return plan.goal->bytes;
    if (isMemory)
        return m_tradeOff.gauge().sizeOf(m_document.model(), plan);
    return m_document.preview() ? std::optional(m_document.preview()->download) : std::nullopt;
}

void GoalBar::showBytes(uint64_t bytes)
{
    if (const std::optional<Goal>& goal = m_document.plan().goal; m_tradeOff.kind() == Goal::Kind::Quality) {
        const double loss = goal && goal->loss > 0 && goal->bytes == bytes ? goal->loss
            : m_slider->isSliderDown()                                     ? m_tradeOff.goalAt(bytes).loss
                                                                           : kSmallLoss;
        return m_field->setText(QString::number(loss));
    }
    if (bytes == m_typed.bytes && m_tradeOff.kind() == m_typed.kind && !m_typed.text.isEmpty())
        return m_field->setText(m_typed.text);

    const SizeBasis basis = sizeBasisOf(m_document.model(), m_document.plan());
    m_field->setText(
        m_tradeOff.kind() == Goal::Kind::Bits
            ? tr("%1 bpw").arg(qs(formatBits(bitsPerWeight(bytes - std::min(bytes, basis.besides), basis.weights))))
            : qs(formatBytes(bytes)));
}

/// The slider is logarithmic, from the smallest mix to the most faithful.
uint64_t GoalBar::bytesAt(int position) const
{
    const std::vector<Fitter::Point>& frontier = m_tradeOff.view().frontier;
    const auto least = static_cast<double>(frontier.front().bytes);
    const double range = static_cast<double>(frontier.back().bytes) / least;
    return static_cast<uint64_t>(std::ceil(least * std::pow(range, static_cast<double>(position) / kSliderSteps)));
}

void GoalBar::chooseKind()
{
    const std::optional<Goal> goal = m_document.plan().goal;
    const auto kind = static_cast<Goal::Kind>(m_kind->currentIndex());
    m_tradeOff.setKind(kind, m_placement->placement());
    // The same GPU must hold the new context too.
    if (goal && goal->kind == Goal::Kind::Memory && kind == goal->kind)
        m_tradeOff.fitTo(*goal);
    if (kind == Goal::Kind::Memory && m_document.model().target().traits().takesPlacement)
        findGpus();
}

/// Without llama.cpp there are none to offer, and the size can still be typed.
void GoalBar::findGpus()
{
    m_gpuJob.start([](const std::stop_token& stop) { return listGpus({}, {.stop = stop}); },
                   [this](std::vector<Gpu> gpus) { m_placement->offerGpus(std::move(gpus)); }, [](const QString&) {});
}

void GoalBar::slideTo(int position)
{
    // A slider that is disabled in mid-drag lets go, and by then the frontier is gone.
    if (m_tradeOff.view().frontier.empty())
        return;
    showBytes(bytesAt(position));
    m_tradeOff.fitTo(m_tradeOff.goalAt(bytesAt(position)), m_slider->isSliderDown() ? m_gesture : -1);
}

void GoalBar::follow()
{
    m_kind->setCurrentIndex(static_cast<int>(m_tradeOff.kind()));
    m_device->setCurrentIndex(static_cast<int>(m_document.plan().options.device));
    m_placement->setPlacement(m_tradeOff.gauge().placement);
    m_placement->setVisible(m_tradeOff.kind() == Goal::Kind::Memory
                            && m_document.model().target().traits().takesPlacement);
    m_slider->setEnabled(m_tradeOff.view().frontier.size() > 1);
    const std::optional<uint64_t> bytes = currentBytes();
    if (!bytes || m_slider->isSliderDown() || m_tradeOff.isFitting())
        return;
    if (std::exchange(m_shownGoal, m_document.plan().goal) != m_document.plan().goal || !m_field->isModified()) {
        if (std::exchange(m_shown, {*bytes, m_tradeOff.kind()}) != std::pair(*bytes, m_tradeOff.kind())
            || m_field->isModified())
            showBytes(*bytes);
    }
    const QSignalBlocker blocker(m_slider);
    int position = 0;
    while (m_slider->isEnabled() && position < kSliderSteps && bytesAt(position) < *bytes)
        ++position;
    m_slider->setValue(position);
}

} // namespace tierscope::ui
