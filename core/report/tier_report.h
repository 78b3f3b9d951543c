#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tierscope {

/// The tier table. With a parameter count, each tier also gets the size of that many weights.
std::string tiersAsText(std::optional<uint64_t> parameters);
std::string tiersAsJson(std::optional<uint64_t> parameters);
/// The tables of the manual's tier page.
std::string tiersAsMarkdown();

} // namespace tierscope
