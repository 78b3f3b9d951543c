#pragma once

#include <cstdint>
#include <filesystem>

namespace tierscope::gguf {

inline constexpr std::string_view kSyntheticKey = "tierscope.synthetic";

struct SampleShape {
    uint32_t layers = 6;
    uint32_t width = 256;
    uint32_t mlpWidth = 768;
    uint32_t vocabulary = 2048;
};

/// Writes an F16 model of the llama architecture with generated weights, marked as synthetic. llama.cpp loads it.
/// Its layers differ in spread and in outliers as trained ones do, so there is something to look at.
void writeSample(const std::filesystem::path& path, const SampleShape& shape = {});

} // namespace tierscope::gguf
