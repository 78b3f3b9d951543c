#include "document/document.h"

#include "base/text.h"
#include "common/widgets.h"
#include "planning/usual_tiers.h"
#include "platform/output_file.h"
#include "report/plan_report.h"
#include "report/verdict.h"

namespace tierscope::ui {

namespace {

/// Swaps a part of the document for its other state. Whole plans take only a few bytes per tensor.
class SwapCommand : public QUndoCommand {
public:
    SwapCommand(const QString& action, std::function<void()> swap, int gesture = -1)
        : QUndoCommand(action)
        , m_swap(std::move(swap))
        , m_gesture(gesture)
    {
    }

    void redo() override { m_swap(); }
    void undo() override { m_swap(); }
    int id() const override { return m_gesture; }

    /// This one holds the state from before both, which is all that undoing them needs.
    bool mergeWith(const QUndoCommand* later) override
    {
        setText(later->text());
        return true;
    }

private:
    std::function<void()> m_swap;
    int m_gesture;
};

} // namespace

Document::Document(Opened opened)
    : m_model(std::move(opened.model))
    , m_readingOrder(std::move(opened.readingOrder))
    , m_grid(std::move(opened.grid))
    , m_snapshots(std::move(opened.snapshots))
    , m_damage(std::move(opened.damage))
    , m_yardstick(std::move(opened.yardstick))
    , m_scores(std::move(opened.scores), std::move(opened.modelKey))
    , m_planPath(std::move(opened.planPath))
    , m_figures(m_model->tensors().size())
    , m_viewedTier(&fourBitTier(*m_model))
{
    m_scheduler = std::make_shared<Scheduler>(
        m_model, Caching::Matrix, availableThreads(), [this, closed = m_closed.get_token()](AnalysisUpdate update) {
            Job::post(closed, [this, update = std::move(update)]() mutable { receive(std::move(update)); });
        });
    setPlan(std::move(opened.plan));
    if (!opened.recoveredFrom.empty())
        m_undoStack.resetClean();
    // Scores take minutes, so they count as unsaved work, although no undo takes them back.
    connect(&m_scores, &ScoreBook::changed, this, [this] {
        ++m_revision;
        m_undoStack.resetClean();
        emit succeeded();
    });
    connect(&m_undoStack, &QUndoStack::indexChanged, this, [this] { ++m_revision; });
    connect(&m_undoStack, &QUndoStack::cleanChanged, this, [this] { ++m_revision; });
}

Document::~Document()
{
    m_closed.request_stop();
    m_undoStack.disconnect();
    // Stopping waits for the workers and writes the cache.
    runInBackground([scheduler = std::move(m_scheduler)]() mutable { scheduler.reset(); });
}

Job::OnFailure Document::reportFailure()
{
    return [this](const QString& message) { emit failed(message); };
}

void Document::setPlan(Plan plan)
{
    const bool newOptions = plan.options != m_plan.options;
    m_plan = std::move(plan);
    m_damageScale.reset();
    m_outcomes.resize(m_plan.tensors.size());
    for (size_t index = 0; index < m_outcomes.size(); ++index)
        m_outcomes[index] = outcomeOf(*m_model, index, m_plan);
    m_previewJob.start([model = m_model, plan = m_plan](
                           const std::stop_token&) { return std::make_shared<const Preview>(previewOf(*model, plan)); },
                       [this](std::shared_ptr<const Preview> preview) {
                           m_preview = std::move(preview);
                           emit previewChanged();
                       },
                       reportFailure());
    if (newOptions) {
        ++m_generation;
        std::ranges::fill(m_figures, nullptr);
        m_progress = 0;
        if (m_stage != AnalysisUpdate::Stage::Failed)
            m_stage = AnalysisUpdate::Stage::Estimating;
        emit figuresDropped();
        emit figuresChanged();
        emit stageChanged();
    }
    refocus();
    emit planChanged();
}

void Document::edit(const QString& action, Plan plan, const Skips& skips, int gesture)
{
    emit succeeded();
    if (plan != m_plan)
        m_undoStack.push(new SwapCommand(
            action,
            [this, other = std::move(plan)]() mutable {
                emit noticed({});
                setPlan(std::exchange(other, m_plan));
            },
            gesture));
    emit noticed(joinedLines(describeSkips(skips)));
}

bool Document::editFrom(const Plan& start, const QString& action, Plan plan, Skips skips)
{
    const auto isByHand = [](const Assignment& before, const Assignment& now) {
        return now == before || now.pinned || before.pinned || !now.tier;
    };
    if (m_plan.goal != start.goal || !std::ranges::equal(start.tensors, m_plan.tensors, isByHand)) {
        PlanOptions options = m_plan.options;
        if (options.importance == start.options.importance)
            options.importance = plan.options.importance;
        setOptions(action, options);
        return false;
    }
    const auto keepIfChanged = [](auto& result, const auto& before, const auto& now) {
        if (now != before)
            result = now;
    };
    for (size_t index = 0; index < plan.tensors.size(); ++index)
        keepIfChanged(plan.tensors[index], start.tensors[index], m_plan.tensors[index]);
    keepIfChanged(plan.preset, start.preset, m_plan.preset);
    keepIfChanged(plan.rules, start.rules, m_plan.rules);
    keepIfChanged(plan.options, start.options, m_plan.options);
    // Tiers and options may now come from different sides.
    std::ranges::move(applyOptions(*m_model, plan.options, plan), std::back_inserter(skips));
    edit(action, std::move(plan), skips);
    return true;
}

void Document::setSnapshots(const QString& action, std::vector<Snapshot> snapshots)
{
    m_undoStack.push(new SwapCommand(action, [this, other = std::move(snapshots)]() mutable {
        m_snapshots.swap(other);
        emit snapshotsChanged();
    }));
}

void Document::addSnapshot(const QString& action, Snapshot snapshot)
{
    std::vector<Snapshot> snapshots = m_snapshots;
    std::erase_if(snapshots, [&](const Snapshot& old) {
        if (old.file || snapshot.file)
            return old.file && snapshot.file && old.file->path == snapshot.file->path;
        return old.name == snapshot.name && old.name == old.plan.preset && snapshot.name == snapshot.plan.preset
            && std::ranges::none_of(old.plan.tensors, &Assignment::pinned) && old.plan.rules.empty();
    });
    const std::string name = snapshot.name;
    for (int number = 2; std::ranges::count(snapshots, snapshot.name, &Snapshot::name) > 0; ++number)
        snapshot.name = name + ' ' + std::to_string(number);
    snapshots.push_back(std::move(snapshot));
    setSnapshots(action, std::move(snapshots));
}

void Document::setDamage(const QString& action, DamageModelPtr damage)
{
    m_undoStack.push(new SwapCommand(action, [this, other = std::move(damage)]() mutable {
        m_damage.swap(other);
        m_damageScale.reset();
        emit damageChanged();
        emit figuresChanged();
    }));
}

const DamageScale& Document::damageScale() const
{
    return m_damageScale ? *m_damageScale
                         : m_damageScale.emplace(DamageScale::of(*m_model, m_plan, m_yardstick, m_figures, *m_damage));
}

double Document::damageChange(std::span<const size_t> tensors, const Tier& tier) const
{
    double change = 0;
    for (const size_t index : tensors) {
        const Cell* known = cell(index, tier);
        if (!tensor(index).isAdjustable() || (known && !known->offer.isAvailable()))
            continue;
        change += (known && known->measurement ? m_damage->damageOf(index, tier, *known->measurement) : NAN)
            - m_damage->damageOf(*m_model, index, m_plan, m_figures);
    }
    return change;
}

const ScoreRecord* Document::score() const
{
    const ScoreBook::Entry entry =
        m_scores.records().empty() ? ScoreBook::Entry() : m_scores.find(mixKeyOf(*m_model, m_plan));
    return entry.isCurrent() ? entry.record : nullptr;
}

QString Document::verdict() const
{
    const ScoreRecord* own = score();
    return own ? qs(verdictOn(*own, m_scores.rivalOf(*own, *m_model))) : QString();
}

PlanExtras Document::extras() const
{
    return {m_snapshots, m_damage->measured() ? m_damage->measured()->path : std::filesystem::path(),
            m_scores.records()};
}

Plan Document::planWith(std::span<const size_t> tensors, const Tier* tier, Skips& skips) const
{
    // Only the analysis knows which tensors hold NaN.
    std::vector<size_t> able;
    for (const size_t index : tensors) {
        const Cell* known = tier ? cell(index, *tier) : nullptr;
        if (known && !known->offer.isAvailable())
            skips.push_back(skipOf(tensor(index), *tier, known->offer.unavailable));
        else
            able.push_back(index);
    }
    Plan plan = m_plan;
    std::ranges::move(assignTier(*m_model, able, tier, plan), std::back_inserter(skips));
    return plan;
}

void Document::assign(const std::vector<size_t>& tensors, const Tier* tier)
{
    Skips skips;
    Plan plan = planWith(tensors, tier, skips);
    const QString count = qs(countOf(tensors.size() - skips.size(), "tensor"));
    const double change = tier ? damageChange(tensors, *tier) : 0;
    const DamageScale before = damageScale();
    edit(tier ? tr("Set %1 to %2").arg(count, qs(tier->name)) : tr("Leave %1 alone").arg(count), std::move(plan),
         skips);
    // Rounding much of a model harder is meant to cost; one pick that doubles the damage seldom is.
    const bool isRuinous = change > std::max(before.plan, before.yardstick) * (tensors.size() > 8 ? 30 : 1);
    if (tier && skips.size() < tensors.size() && (isRuinous || tier->kind == Tier::Kind::Drastic)) {
        const QString cost = change > 0
            ? tr("%1 for %2 raises the predicted damage from %3 to %4.")
                  .arg(qs(tier->name), tensors.size() == 1 ? qs(tensor(tensors.front()).label) : count,
                       before.describe(before.plan), before.describe(before.plan + change))
            : QString();
        const QString ruin = tier->kind == Tier::Kind::Drastic
            ? tr(" %1 ruins a model that was not trained for it.").arg(qs(tier->name))
            : QString();
        emit noticed(
            (joinedLines(describeSkips(skips)) + '\n' + cost + ruin + tr(" %1 undoes it.").arg(keyText("Ctrl+Z")))
                .trimmed());
    }
}

void Document::applyPreset(const Preset* preset)
{
    Plan plan = emptyPlan(*m_model);
    plan.options = m_plan.options;
    plan.placement = m_plan.placement;
    plan.splitBytes = m_plan.splitBytes;
    plan.options.compute = Compute::Fp32;
    const Skips fallbacks = preset ? tierscope::applyPreset(*m_model, *preset, plan) : Skips();
    edit(preset ? tr("Apply %1").arg(qs(preset->name)) : tr("Leave every tensor alone"), std::move(plan), fallbacks);
}

void Document::setOptions(const QString& action, const PlanOptions& options)
{
    Plan plan = m_plan;
    const Skips skips = applyOptions(*m_model, options, plan);
    edit(action, std::move(plan), skips);
}

void Document::savePlan(const std::filesystem::path& path, std::function<void()> done)
{
    m_writes.start(
        path,
        [model = m_model, plan = m_plan, extras = extras(), path](const std::stop_token&) {
            writePlanFile(*model, plan, path, extras);
            return std::tuple(plan, extras);
        },
        [this, path, done = std::move(done)](const auto& saved) {
            m_planPath = path;
            if (saved == std::tuple(m_plan, extras()))
                m_undoStack.setClean();
            else
                m_undoStack.resetClean();
            emit succeeded();
            emit planPathChanged();
            done();
        },
        reportFailure());
}

void Document::writeFile(const std::filesystem::path& path, std::function<void(const std::stop_token&)> write)
{
    emit noticed(tr("Writing %1…").arg(pathText(path)));
    m_writes.start(
        path,
        [path, write = std::move(write)](const std::stop_token& stop) {
            write(stop);
            return tr("Wrote %1.").arg(pathText(path));
        },
        [this](const QString& note) { emit noticed(note); }, reportFailure());
}

void Document::writeFiles(const std::filesystem::path& mainFile, std::function<Files(const std::stop_token&)> make)
{
    writeFile(mainFile, [model = m_model, plan = m_plan, make = std::move(make)](const std::stop_token& stop) {
        const Files files = make(stop);
        for (const auto& [path, bytes] : files)
            refuseSource(*model, plan, path);
        for (const auto& [path, bytes] : files)
            writeWholeFile(path, bytes);
    });
}

bool Document::isAnalysing() const
{
    using Stage = AnalysisUpdate::Stage;
    return m_effort != Focus::Effort::Paused && m_stage != Stage::Idle && m_stage != Stage::Failed;
}

const Cell* Document::cell(size_t tensor, const Tier& tier) const
{
    return m_figures[tensor] ? &m_figures[tensor]->cells[m_model->indexOf(tier)] : nullptr;
}

bool Document::hasEstimates() const
{
    for (size_t index = 0; index < m_figures.size(); ++index) {
        for (const Tier* tier : model().tiers()) {
            const Cell* known = cell(index, *tier);
            if (known && known->measurement && !known->measurement->exact
                && (isRefined(*tier, m_gridColumns) || m_plan.tensors[index].tier == tier))
                return true;
        }
    }
    return false;
}

void Document::setEffort(Focus::Effort effort)
{
    m_effort = effort;
    refocus();
    emit stageChanged();
}

void Document::setVisible(std::vector<size_t> tensors, Tiers columns)
{
    std::erase_if(columns, [](const Tier* tier) { return !tier->isGrid(); });
    if (tensors == m_visible && columns == m_gridColumns)
        return;
    m_visible = std::move(tensors);
    m_gridColumns = std::move(columns);
    refocus();
}

void Document::select(std::vector<size_t> tensors, std::optional<size_t> current)
{
    if (!current && !tensors.empty())
        current = tensors.front();
    if (tensors == m_selection && current == m_current)
        return;
    m_selection = std::move(tensors);
    m_current = current;
    refocus();
    emit selectionChanged();
}

void Document::viewTier(const Tier* tier)
{
    if (std::exchange(m_viewedTier, tier) != tier)
        emit viewedTierChanged();
}

void Document::assignViewedTier()
{
    if (m_viewedTier && !m_selection.empty())
        assign(m_selection, m_viewedTier);
}

void Document::refocus()
{
    std::vector<size_t> selected = m_selection;
    if (m_current)
        selected.insert(selected.begin(), *m_current);
    m_scheduler->setFocus({m_plan, std::move(selected), m_visible, m_gridColumns, m_effort, m_generation});
}

void Document::receive(AnalysisUpdate update)
{
    if (update.stage == AnalysisUpdate::Stage::Failed)
        emit failed(qs(update.failure));
    else if (update.generation != m_generation)
        return;
    for (auto& [index, tensorFigures] : update.figures)
        m_figures[index] = std::move(tensorFigures);
    m_damageScale.reset();
    m_stage = update.stage;
    m_progress = update.progress;
    if (!update.figures.empty())
        emit figuresChanged();
    emit stageChanged();
}

} // namespace tierscope::ui
