#pragma once

#include "model/options.h"
#include "model/placement.h"

namespace tierscope {

struct Assignment {
    /// Null leaves the tensor alone.
    const Tier* tier = nullptr;
    /// Chosen by hand, so that nothing automatic should change it.
    bool pinned = false;

    bool operator==(const Assignment&) const = default;
};

/// Gives a tier to the tensors that have a role or match a glob, unless they are pinned.
struct Rule {
    std::string glob;
    std::optional<Role> role;
    /// The first and the last, or absent for any tensor.
    std::optional<std::pair<int, int>> layers;
    const Tier* tier = nullptr;

    bool operator==(const Rule&) const = default;
};

/// The size or the quality that the user is aiming at.
struct Goal {
    enum class Kind : uint8_t {
        Download,
        /// With the plan's placement.
        Memory,
        /// A download that is shown in bits per weight.
        Bits,
        /// The smallest download within a loss.
        Quality
    };

    Kind kind = Kind::Download;
    /// For a quality, what that came to.
    uint64_t bytes = 0;
    double loss = 0;

    bool operator==(const Goal&) const = default;
};

inline constexpr std::array<std::string_view, 4> kGoalNames{"download", "memory", "bits", "quality"};

/// What the user edits, saves and exports.
struct Plan {
    /// One for each of the model's tensors. Each is a tier that the tensor can take under these options.
    std::vector<Assignment> tensors;
    PlanOptions options;
    /// The preset that it started from, if any.
    std::string preset;
    /// Later ones win. They are already applied to `tensors`, and are kept so that they can be edited.
    std::vector<Rule> rules;
    /// The most bytes in one file of an export, or 0 to split only where the format must.
    uint64_t splitBytes = 0;
    /// With one, the load line has the flags that ask for it.
    std::optional<Placement> placement;
    /// It decides nothing by itself: the window fits to it.
    std::optional<Goal> goal;

    bool operator==(const Plan&) const = default;
};

/// A mix to compare the plan with: a copy of it, a preset, or someone's file.
struct Snapshot {
    struct File {
        std::filesystem::path path;
        uint64_t bytes = 0;
        /// Differs between any two states of it.
        std::string key;

        bool operator==(const File&) const = default;
    };

    std::string name;
    /// For a file, the nearest that Tierscope can write.
    Plan plan;
    std::optional<File> file;

    bool operator==(const Snapshot&) const = default;
};

} // namespace tierscope
