#pragma once

#include "planning/mix.h"
#include "planning/score_record.h"

#include <set>

namespace tierscope {

/// Version 2 adds the calibration and a model on the Hub, 3 the placement, the goal and the activations, and 4 the
/// split, the scores and the files that are compared.
inline constexpr int kPlanFormatVersion = 4;

/// A plan as its file has it, not yet bound to a model. Paths are resolved against the file's folder.
struct PlanFile {
    struct Entry {
        std::string id;
        std::string tier;
    };

    struct NamedRule {
        Rule rule;
        std::string tier;
    };

    std::filesystem::path path;
    std::filesystem::path model;
    std::string format;
    /// Of the model that it was made for, where it says.
    std::optional<size_t> tensorCount;
    std::string preset;
    OptionChoices options;
    /// An importance matrix or, for feedback, a calibration.
    std::filesystem::path importance;
    Rounding rounding = Rounding::Plain;
    std::filesystem::path sensitivities;
    std::vector<Entry> tensors;
    std::set<std::string> pinned;
    std::vector<NamedRule> rules;
    std::optional<Placement> placement;
    std::optional<Goal> goal;
    uint64_t splitBytes = 0;
    /// Each is a plan of its own, with a name.
    std::vector<PlanFile> snapshots;
    std::string name;
    std::optional<Snapshot::File> comparedFile;
    std::vector<ScoreRecord> scores;
    /// What was passed over in reading it, as clauses.
    std::vector<std::string> remarks;
};

/// Whether the file starts as JSON does, which no model does.
bool looksLikePlan(const std::filesystem::path& path);

PlanFile readPlanFile(const std::filesystem::path& path);

/// Replaces the plan's tiers and options; its importance matrix is the caller's to set first. A file that lists no
/// tensors is made from its preset and rules. Returns what did not match or cannot be taken. It is an error if the
/// model lacks every entry.
Skips applyPlanFile(const Model& model, const PlanFile& file, Plan& plan);

/// The file's own remarks, and what else in it had no effect on the plan that it gave.
std::vector<std::string> remarksOn(const Model& model, const PlanFile& file, const Plan& plan);

/// What is saved with a plan.
struct PlanExtras {
    std::vector<Snapshot> snapshots;
    std::filesystem::path sensitivities;
    std::vector<ScoreRecord> scores;

    bool operator==(const PlanExtras&) const = default;
};

/// What a plan does about a calibration that is only in the cache.
enum class TransientFiles : uint8_t { CopyBeside, ReferTo };

/// Refuses to replace anything but an earlier plan, and never one of the model's own. Returns what the user should
/// know, a sentence each.
std::vector<std::string> writePlanFile(const Model& model, const Plan& plan, const std::filesystem::path& path,
                                       const PlanExtras& extras = {},
                                       TransientFiles transient = TransientFiles::CopyBeside);

/// Throws as that would for this path, so that long work need not find out at its end.
void checkPlanPath(const std::filesystem::path& path);

/// Throws if the path is one of the files that the model or the plan reads, under any name.
void refuseSource(const Model& model, const Plan& plan, const std::filesystem::path& path);

} // namespace tierscope
