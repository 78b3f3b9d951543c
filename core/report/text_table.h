#pragma once

#include <string>
#include <vector>

namespace tierscope {

using TextRow = std::vector<std::string>;

/// Pads the columns for a terminal. `alignment` has an 'l' or an 'r' for each column, and the last one repeats.
std::string alignedTable(const std::vector<TextRow>& rows, std::string_view alignment);

/// Text that Markdown shows as it is.
std::string markdownLiteral(std::string_view text);

/// The same for HTML and SVG, in an element or an attribute.
std::string htmlLiteral(std::string_view text);
/// The first row is the header.
std::string markdownTable(const std::vector<TextRow>& rows);

} // namespace tierscope
