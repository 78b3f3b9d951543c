#pragma once

#include "analysis/scheduler.h"
#include "common/writes.h"
#include "document/damage_scale.h"
#include "document/opening.h"
#include "document/score_book.h"
#include "planning/plan_file.h"
#include "planning/preview.h"

#include <QUndoStack>

namespace tierscope::ui {

/// An open model with its plan, its figures and the selection. Views read it and listen to it, never to each other.
class Document : public QObject {
    Q_OBJECT

public:
    explicit Document(Opened opened);
    ~Document() override;

    const Model& model() const { return *m_model; }
    const ModelPtr& sharedModel() const { return m_model; }
    const Tensor& tensor(size_t index) const { return m_model->tensors()[index]; }
    const std::vector<size_t>& readingOrder() const { return m_readingOrder; }

    const LayerGrid& grid() const { return m_grid; }

    const Plan& plan() const { return m_plan; }
    const Outcome& outcome(size_t tensor) const { return m_outcomes[tensor]; }
    /// Null at first. It lags an edit by the moment that it takes to compute.
    const Preview* preview() const { return m_preview.get(); }
    bool isPreviewCurrent() const { return m_preview && !m_previewJob.isRunning(); }

    QUndoStack& undoStack() { return m_undoStack; }
    /// Grows with every edit, undo and save.
    uint64_t revision() const { return m_revision; }
    /// One undoable step, which the next joins if it is of the same gesture. Does nothing if the plan is the same.
    void edit(const QString& action, Plan plan, const Skips& skips = {}, int gesture = -1);
    /// For a plan that was made from `start` in the background. What the user has picked by hand since then stays.
    /// Two whole mixes cannot be merged, so after another fit, a preset or a rule, it takes only the calibration, and
    /// returns false.
    bool editFrom(const Plan& start, const QString& action, Plan plan, Skips skips);
    /// A null tier leaves the tensors alone again.
    void assign(const std::vector<size_t>& tensors, const Tier* tier);
    void applyPreset(const Preset* preset);
    void setOptions(const QString& action, const PlanOptions& options);
    const std::vector<Snapshot>& snapshots() const { return m_snapshots; }
    void setSnapshots(const QString& action, std::vector<Snapshot> snapshots);
    /// It replaces the same preset or file. A copy of the plan gets a number if its name is taken.
    void addSnapshot(const QString& action, Snapshot snapshot);

    const DamageModel& damage() const { return *m_damage; }
    const DamageModelPtr& sharedDamage() const { return m_damage; }
    void setDamage(const QString& action, DamageModelPtr damage);
    const DamageScale& damageScale() const;
    /// What giving the tensors the tier would add to the plan's damage.
    double damageChange(std::span<const size_t> tensors, const Tier& tier) const;
    ScoreBook& scores() { return m_scores; }
    const ScoreBook& scores() const { return m_scores; }
    /// Null unless the plan, as it is now, has a score that is not outdated.
    const ScoreRecord* score() const;
    /// That score in a few sentences, or nothing.
    QString verdict() const;
    /// What is saved with the plan.
    PlanExtras extras() const;
    /// The plan as assign() would make it.
    Plan planWith(std::span<const size_t> tensors, const Tier* tier, Skips& skips) const;

    /// For a Job's failures.
    Job::OnFailure reportFailure();

    const std::filesystem::path& planPath() const { return m_planPath; }
    /// Writes in the background, then calls `done` if it worked.
    void savePlan(const std::filesystem::path& path, std::function<void()> done);
    Writes& writes() { return m_writes; }
    /// Has `write` write the file in the background, and tells the user when it starts and how it ends.
    void writeFile(const std::filesystem::path& path, std::function<void(const std::stop_token&)> write);
    /// The same for bytes that `make` returns, which must not replace anything that the plan reads.
    using Files = std::vector<std::pair<std::filesystem::path, std::string>>;
    void writeFiles(const std::filesystem::path& mainFile, std::function<Files(const std::stop_token&)> make);

    /// Null until the analysis has reported on the tensor.
    const TensorFigures* figuresOf(size_t tensor) const { return m_figures[tensor].get(); }
    const ModelFigures& figures() const { return m_figures; }
    const Cell* cell(size_t tensor, const Tier& tier) const;
    AnalysisUpdate::Stage stage() const { return m_stage; }
    /// Whether more figures will come by themselves.
    bool isAnalysing() const;
    double progress() const { return m_progress; }
    bool hasEstimates() const;
    Focus::Effort effort() const { return m_effort; }
    void setEffort(Focus::Effort effort);
    /// Tells the analysis what to do first.
    void setVisible(std::vector<size_t> tensors, Tiers columns);

    const std::vector<size_t>& selection() const { return m_selection; }
    /// The tensor that the inspector shows.
    std::optional<size_t> current() const { return m_current; }
    void select(std::vector<size_t> tensors, std::optional<size_t> current = std::nullopt);

    /// The tier that every view looks at, or null for each tensor's planned one. It changes nothing in the plan.
    const Tier* viewedTier() const { return m_viewedTier; }
    void viewTier(const Tier* tier);
    /// Gives it to the selection.
    void assignViewedTier();

signals:
    void planChanged();
    void snapshotsChanged();
    void damageChanged();
    void previewChanged();
    /// The options have changed, and nothing that was made from the figures holds.
    void figuresDropped();
    void figuresChanged();
    void stageChanged();
    void selectionChanged();
    void viewedTierChanged();
    void planPathChanged();
    /// Something that the user should read. Empty takes the last one back.
    void noticed(const QString& text);
    void failed(const QString& text);
    /// An earlier failure is no longer the news.
    void succeeded();

private:
    void setPlan(Plan plan);
    void refocus();
    void receive(AnalysisUpdate update);

    ModelPtr m_model;
    std::vector<size_t> m_readingOrder;
    LayerGrid m_grid;
    Plan m_plan;
    std::vector<Snapshot> m_snapshots;
    DamageModelPtr m_damage;
    Plan m_yardstick;
    mutable std::optional<DamageScale> m_damageScale;
    ScoreBook m_scores;
    std::vector<Outcome> m_outcomes;
    std::filesystem::path m_planPath;
    std::shared_ptr<const Preview> m_preview;
    QUndoStack m_undoStack;
    uint64_t m_revision = 0;

    ModelFigures m_figures;
    uint64_t m_generation = 0;
    AnalysisUpdate::Stage m_stage = AnalysisUpdate::Stage::Estimating;
    double m_progress = 0;
    Focus::Effort m_effort = Focus::Effort::Usual;
    std::vector<size_t> m_selection;
    std::optional<size_t> m_current;
    const Tier* m_viewedTier;
    std::vector<size_t> m_visible;
    Tiers m_gridColumns;

    Job m_previewJob;
    Writes m_writes;
    std::stop_source m_closed;
    std::shared_ptr<Scheduler> m_scheduler;
};

} // namespace tierscope::ui
