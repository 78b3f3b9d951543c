#pragma once

#include <cstdint>
#include <string_view>

/// A calibration is llama-imatrix's GGUF form, with two more keys and more tensors. Each tensor's name is that of a
/// weight and a suffix. No suffix is longer than llama.cpp's own, since it limits the length of names.
namespace tierscope::gguf::calibration {

inline constexpr uint32_t kFormatVersion = 2;
inline constexpr std::string_view kVersionKey = "tierscope.calibration.version";
inline constexpr std::string_view kTokensKey = "tierscope.calibration.tokens";

/// F32 [columns, experts]: the sums of the inputs' squares.
inline constexpr std::string_view kSums = ".in_sum2";
/// F32 [1, experts]: how many tokens those are over.
inline constexpr std::string_view kCounts = ".counts";
/// Q8_0 [directions, columns, experts or 1], for the first weight that reads each input.
inline constexpr std::string_view kFactors = ".factors";
/// F32 [1]: which of the file's factors are this weight's, counting from 0.
inline constexpr std::string_view kInput = ".input";
/// F32: some of the weight's own values.
inline constexpr std::string_view kSample = ".sample";
/// F32 [2], from version 2: the noise of rounding its inputs in blocks of 32, and of 256.
inline constexpr std::string_view kRounding = ".round";

/// These two are whole names. I8: the keys of an ONNX model's values, each ended by a NUL.
inline constexpr std::string_view kValueKeys = "tierscope.values";
inline constexpr uint32_t kByteType = 24;
/// F32 [5, values]: the fields of each one's SeenRange.
inline constexpr std::string_view kRanges = "tierscope.ranges";

} // namespace tierscope::gguf::calibration
