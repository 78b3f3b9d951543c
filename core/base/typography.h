#pragma once

#include <string>
#include <string_view>

/// Web pages and word processors change the spaces, dashes and quotes of what is copied from them.
namespace tierscope {

/// No-break, thin and other spaces become plain ones, and characters of no width go.
std::string withPlainSpaces(std::string_view text);
/// Each kind of dash becomes a hyphen, and each curly quote a straight one.
std::string withPlainMarks(std::string_view text);

} // namespace tierscope
