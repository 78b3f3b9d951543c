#pragma once

#include "model/model.h"
#include "platform/output_file.h"
#include "tasks/task.h"

namespace tierscope {

/// The plan gives a tensor a tier that cannot store its values.
class UnfitWeights : public Error {
public:
    using Error::Error;
};

struct FileToFill {
    const FileLayout* layout = nullptr;
    /// An earlier run has filled it.
    bool isFinished = false;
};

/// Writes the segments of the set's files, one file after another, on all the task's threads and in bounded memory.
/// `finished` is told of each file that is complete, unless its weights gave cause for a warning, which a later run
/// would not repeat. Returns those warnings, a sentence each.
std::vector<std::string> fillFiles(const Model& model, const Plan& plan, std::span<const FileToFill> files,
                                   const OutputSet& outputs, const std::function<void(size_t)>& finished,
                                   const Task& task);

} // namespace tierscope
