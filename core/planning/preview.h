#pragma once

#include "planning/mix.h"

namespace tierscope {

struct FileSize {
    std::filesystem::path path;
    uint64_t bytes = 0;
};

struct TierShare {
    const Tier* tier = nullptr;
    std::string name;
    size_t tensors = 0;
    uint64_t bytes = 0;
};

/// What exporting a plan would give, to the byte.
struct Preview {
    /// Empty where there is nothing to write, and `files` are then the source's.
    Layout layout;
    std::vector<FileSize> files;
    /// The tokenizer and the like: the source's own, or those of a folder that the export makes.
    std::vector<FileSize> companions;
    /// The sum of `files`.
    uint64_t bytes = 0;
    /// With the companions.
    uint64_t download = 0;
    /// Of the tensors' payloads, over all weights but a projector's.
    double bitsPerWeight = 0;
    /// The largest first.
    std::vector<TierShare> shares;
    const Preset* preset = nullptr;
    std::vector<std::string> notes;
    std::string loadLine;
    std::optional<RuntimeDownload> runtime;

    /// What `download` is the sum of: the files, then the companions.
    std::vector<FileSize> downloadedFiles() const;
    bool namesSource() const { return layout.files.empty(); }
};

/// Writes no file. Without an output, or with one that ends in a slash, the file gets its ecosystem's usual name,
/// beside the source or in that folder.
Preview previewOf(const Model& model, const Plan& plan, const std::filesystem::path& output = {});

/// Bits per weight are the main model's, with any projector on top. A share is of the source's download.
SizeBasis sizeBasisOf(const Model& model, const Plan& plan);
/// The same plan, for a file that is only run on text.
Plan withoutProjector(Plan plan);

/// Ends the path in a slash if it is a folder on disk.
std::filesystem::path asOutput(const std::filesystem::path& path);

} // namespace tierscope
