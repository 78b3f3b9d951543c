#pragma once

#include <array>
#include <filesystem>
#include <string_view>

namespace tierscope::testing {

inline constexpr std::array<std::string_view, 16> kFuzzTargets{
    "gguf",      "onnx",        "importance", "calibration", "texts",  "plan",     "sensitivity", "recipe",
    "questions", "safetensors", "config",     "tokenizer",   "pieces", "manifest", "hub",         "folder"};

/// Gives the bytes to one parser, and uses what it accepts. Returns whether it did. Refusing them with a one-line Error
/// is fine; any other exception, which is passed on, is a fault. `seeds` is the folder of fuzz/seeds.py.
bool runFuzzTarget(std::string_view target, std::string_view bytes, const std::filesystem::path& seeds,
                   const std::filesystem::path& scratch);

} // namespace tierscope::testing
