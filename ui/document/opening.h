#pragma once

#include "model/layer_grid.h"
#include "planning/damage.h"
#include "planning/score_record.h"

namespace tierscope::ui {

/// All that a Document starts from.
struct Opened {
    ModelPtr model;
    Plan plan;
    /// Empty unless a plan was opened.
    std::filesystem::path planPath;
    std::vector<size_t> readingOrder;
    std::vector<std::string> notes;
    std::vector<Snapshot> snapshots;
    DamageModelPtr damage;
    /// The copy that a crash left, for work that is in no file of the user's.
    std::filesystem::path recoveredFrom;
    /// The format's usual preset, which damage is told against.
    Plan yardstick;
    std::vector<ScoreRecord> scores;
    /// Known only where there are scores.
    std::string modelKey;
    LayerGrid grid;
};

/// Opens a model, a folder, or a plan with its model. It reads files, so it is for a background thread.
/// A model starts with its format's usual preset, unless it is quantised already.
/// A plan whose model cannot be found applies to `current`, if there is one.
Opened openPath(const std::filesystem::path& named, const ModelPtr& current, const Task& task = {});

} // namespace tierscope::ui
