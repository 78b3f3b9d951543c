#pragma once

#include <cstdint>
#include <string_view>

/// Numbers as people type them. Text that is none, or that could mean two things, is a UsageError that names `what`.
namespace tierscope {

/// What bits per weight and a share are of. Without it, neither is taken.
struct SizeBasis {
    uint64_t weights = 0;
    uint64_t bytes = 0;
    /// Of what is downloaded beside those weights.
    uint64_t besides = 0;
};

/// Reads "350000000", "350MB", "4,5 GiB", "4.2 bits" or "50%" as bytes.
uint64_t parseSize(std::string_view text, SizeBasis basis, std::string_view what);

/// Reads "22,700,000", "135M", "7e9" or "1,7B".
uint64_t parseCount(std::string_view text, std::string_view what);

/// Reads "0.05", "0,05" or "5e-2", which must be above 0.
double parseLoss(std::string_view text, std::string_view what);

/// Whether the words are a number and its unit, which a shell splits where they are typed without quotes.
bool isNumberAndUnit(std::string_view number, std::string_view unit);

} // namespace tierscope
