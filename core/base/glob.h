#pragma once

#include <string_view>

namespace tierscope {

/// Whether the shell-style pattern (*, ? and [...]) matches all of the text. Every text matches itself.
/// It reads bytes as fnmatch does in the C locale, on every system and in every locale.
bool globMatches(std::string_view pattern, std::string_view text);

} // namespace tierscope
