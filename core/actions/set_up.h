#pragma once

#include "base/error.h"
#include "model/model.h"
#include "tasks/task.h"

namespace tierscope {

struct SetUpRequest {
    bool forGguf = true;
    bool forOnnx = true;
    bool forConverter = false;
    /// The folder of the user's own llama.cpp, or empty for Tierscope's. With neither, the one in use stays if it is
    /// good.
    std::optional<std::filesystem::path> llama;
};

/// A path is empty where that part was not asked for, or could not be had.
struct SetUp {
    /// The folder of llama.cpp's programs, tierscope-capture, the Python environment and the converter's folder.
    std::filesystem::path llama;
    std::filesystem::path capture;
    std::filesystem::path python;
    std::filesystem::path converter;
    std::vector<std::string> notes;
    /// Why any part failed, a line each.
    std::string failure;
};

/// What would keep this model from being calibrated and scored at full speed.
std::optional<Error> whatSetUpWouldMend(const Model& model, const Task& task);

/// What would mend an Error, to ask about first.
struct SetUpOffer {
    SetUpRequest request;
    /// Its size and its time or, if it is not possible, why not.
    std::string cost;
    bool isPossible = true;
    /// The folder of the user's own llama.cpp, if there is one.
    std::filesystem::path ownLlama;
};

SetUpOffer offerFor(const Error& error);

/// Installs, under the user's data folder, whatever is missing to run models. One part's failure does not stop the
/// other.
SetUp setUpRuntimes(const SetUpRequest& request, const Task& task);

} // namespace tierscope
