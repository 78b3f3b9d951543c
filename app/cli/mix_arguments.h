#pragma once

#include "cli/arguments.h"
#include "planning/fit.h"

namespace tierscope::cli {

/// The model and the plan that the arguments describe.
struct Mix {
    ModelPtr model;
    Plan plan;
    Skips skipped;
    std::vector<std::string> notes;
    std::vector<Snapshot> snapshots;
    std::filesystem::path sensitivities;
    /// Known after --fit, or with --sensitivity.
    std::optional<double> damage;
};

/// Applies --plan and the encoding options only.
Mix withOptions(ModelPtr opened, const Arguments& arguments);
Mix openWithMix(const Arguments& arguments);

std::optional<Cache> cacheFor(const Arguments& arguments);
/// Without repeats.
Tiers tiersNamed(const Model& model, const std::vector<std::string>& names);

/// To stderr, a line each.
void printNotes(const std::vector<std::string>& notes);

inline void append(std::vector<std::string>& notes, const std::vector<std::string>& more)
{
    notes.insert(notes.end(), more.begin(), more.end());
}

} // namespace tierscope::cli
