#pragma once

#include "planning/fit.h"
#include "planning/score_record.h"

namespace tierscope {

/// A mix as a user describes it. Its steps are applied in this order, and any may be empty.
struct MixRequest {
    std::filesystem::path plan;
    /// One of these two at most.
    std::filesystem::path importance;
    std::filesystem::path calibration;

    OptionChoices options;
    /// With no plan, other file, recipe, setting or fit either, it is the format's usual one.
    std::string preset;
    /// Another file of the model, whose mix is taken from its header.
    std::filesystem::path like;
    std::filesystem::path recipe;
    /// Each is "GLOB=TIER".
    std::vector<std::string> settings;
    /// Sizes as they were typed. A pipeline does the fitting.
    std::string split;
    std::string fit;
    /// This may also be the name of a GPU, or "free" for the one with most memory free.
    std::string fitMemory;
    std::string headroom;
    std::optional<double> mostLoss;
    /// Each takes the place of the plan's. The context alone places nothing, and only sets the memory figure's.
    std::optional<uint64_t> contextTokens;
    std::optional<CacheType> cacheType;
    std::optional<int> cpuExperts;
    /// The names of the tiers to fit with.
    std::vector<std::string> allowed;
    std::filesystem::path sensitivities;
    /// Where it is to be exported, since names take bytes too.
    std::filesystem::path output;

    bool keepsSnapshots = false;
    /// The plan's importance matrix need not be there, since the user can choose another. The caller opens the
    /// sensitivities, and says if they are gone.
    bool isForEditing = false;

    bool places() const { return !fitMemory.empty() || cacheType || cpuExperts || !headroom.empty(); }
    bool fits() const { return !fit.empty() || !fitMemory.empty() || mostLoss; }
};

/// A model with a plan, and what there is to say of how that came about.
struct Mix {
    ModelPtr model;
    Plan plan;
    Skips skipped;
    std::vector<std::string> notes;
    std::vector<Snapshot> snapshots;
    std::vector<ScoreRecord> scores;
    /// The sensitivity file that was asked for, or that the plan names.
    std::filesystem::path sensitivities;
    /// Known after a fit, or where sensitivities were asked for.
    std::optional<double> predictedDamage;
    /// For the memory figure: the plan's, if it has one.
    Placement placement;
    /// What a fit may use. Empty for the mainstream ones.
    Tiers allowed;
    /// Null for that of `sensitivities`.
    DamageModelPtr damage;
};

/// If there is one, it takes the place of a mix's own importance matrix or calibration. It is null while it is yet to
/// be made.
using NewCalibration = std::optional<ImportancePtr>;

/// Applies the request's plan, importance matrix or calibration, and options only.
Mix startMix(ModelPtr model, const MixRequest& request, const NewCalibration& calibration = {});
/// Applies all but its fit.
Mix makeMix(ModelPtr opened, const MixRequest& request, const NewCalibration& calibration = {});

/// Whatever a later step decides, it has the last word on.
void replaceSkips(Mix& mix, const std::vector<size_t>& decided, const Skips& skips);
/// Throws if its activations are static, and it has no calibration to take their scales from.
void requireScales(const Mix& mix);

/// From this sensitivity file, or from priors if the path is empty.
DamageModelPtr openDamageModel(const Model& model, const std::filesystem::path& sensitivities);

/// Applies a saved plan or a recipe, told by its content. An importance matrix that the plan has stays. What is
/// said of the file itself is among the skips, under the file's name.
Skips applyMixFile(const Model& model, const std::filesystem::path& path, Plan& plan);

/// Without repeats.
Tiers tiersNamed(const Model& model, const std::vector<std::string>& names);

} // namespace tierscope
