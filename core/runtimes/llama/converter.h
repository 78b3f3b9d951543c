#pragma once

#include "tasks/task.h"

#include <filesystem>

/// llama.cpp's own convert_hf_to_gguf.py, in a Python environment under the user's data folder.
namespace tierscope {

bool isConverterInstalled();
/// What installing it downloads and takes, as a sentence without its full stop.
std::string describeConverterDownload();
/// Returns its folder.
std::filesystem::path installConverter(const Task& task);

struct ConverterJob {
    std::filesystem::path folder;
    /// What the user calls that.
    std::filesystem::path name;
    std::filesystem::path output;
    /// Such as "bf16".
    std::string type;
    std::string title;
    bool isProjector = false;
};

void runConverter(const ConverterJob& job, const Task& task);

} // namespace tierscope
