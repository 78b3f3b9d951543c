#pragma once

#include "analysis/findings.h"

namespace tierscope {

struct Cell {
    Offer offer;
    /// Absent until it is computed, and for good where the offer has no codec.
    std::optional<Measurement> measurement;
};

/// One tensor at every tier, in the order of Model::tiers().
struct TensorFigures {
    std::optional<Statistics> statistics;
    std::vector<Cell> cells;
};

/// One for each tensor, and null where the analysis has not reported on it.
using ModelFigures = std::vector<std::shared_ptr<const TensorFigures>>;

/// Computes and remembers a model's measurements. It is used from one thread, and itself runs on all of a task's.
class Analysis {
public:
    Analysis(ModelPtr model, Caching caching);

    /// What is known so far.
    TensorFigures figuresOf(size_t tensor, const PlanOptions& options) const;

    /// Gives each of these cells a figure, if it has none. Returns whether there was anything to do.
    bool estimate(size_t index, const Tiers& tiers, const PlanOptions& options, const Task& task);

    /// Does a slice of the work of making these cells exact. Returns whether there was anything to do, so that it can
    /// be called until there is not. Other calls may come between the slices.
    bool refine(size_t index, const Tiers& tiers, const PlanOptions& options, const Task& task);
    /// How far refine() has come with this tensor, from 0 to 1.
    double refinedShare(size_t tensor) const;

    /// Takes what fits have found since, wherever that is better than what is known.
    void learnFromFits();
    void saveToCache();

private:
    std::vector<CodecPtr> codecsLacking(size_t tensor, const Tiers& tiers, const PlanOptions& options,
                                        bool exact) const;
    Survey survey(size_t index, bool isRough, size_t runCount, const Task& task);
    void record(size_t tensor, const ExactPass& pass);
    std::span<Workspace> workspacesFor(const Task& task);

    ModelPtr m_model;
    Caching m_caching;
    std::vector<Findings> m_findings;
    std::map<size_t, ExactPass> m_passes;
    std::vector<Workspace> m_workspaces;
    bool m_isUnsaved = false;
};

/// "holds 3 NaN or infinite weights"
std::string describeNonFinite(uint64_t count);

} // namespace tierscope
