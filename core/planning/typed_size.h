#pragma once

#include <cstdint>
#include <string_view>

namespace tierscope {

/// Reads "350000000", "350MB", "1.5GiB" or "4.2bpw" as bytes. Anything else is a UsageError that names `what`.
uint64_t parseSize(std::string_view text, uint64_t weights, std::string_view what);

} // namespace tierscope
