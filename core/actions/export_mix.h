#pragma once
#include "export/exporter.h"

namespace tierscope {

/// What exporting a plan to one place would do.
struct PreparedExport {
    ModelPtr model;
    Plan plan;
    Preview preview;
    /// The files that exist already, and would be replaced.
    std::vector<std::filesystem::path> inTheWay;
    /// The preview's, as it runs on this computer.
    std::string loadLine;
};

/// Writes nothing. `output` is a file, a folder, or empty for the usual name beside the source. It is an Error if that
/// would replace the source.
PreparedExport prepareExport(ModelPtr model, Plan plan, const std::filesystem::path& output);

/// Writes the previewed files, if there are any. Returns what the user should know, a sentence each.
std::vector<std::string> exportMix(const PreparedExport& prepared, bool replaceExisting, const Task& task,
                                   const BeforeCommit& beforeCommit = {});

} // namespace tierscope
