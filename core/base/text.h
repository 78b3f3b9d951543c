#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace tierscope {

std::string replaced(std::string_view text, std::string_view wanted, std::string_view replacement);
std::string lowerCase(std::string_view text);
std::string_view trimmed(std::string_view text);
bool equalsIgnoringCase(std::string_view left, std::string_view right);
inline bool contains(std::string_view text, std::string_view part)
{
    return text.find(part) != std::string_view::npos;
}

/// Without their endings, which may be LF, CRLF or CR.
std::vector<std::string_view> linesOf(std::string_view text);
/// Splits at spaces. Quotes keep a word together and are dropped; a backslash means nothing, so regexes survive.
std::vector<std::string> wordsOf(std::string_view text);
/// Where the first byte that is not UTF-8 text is, or npos.
size_t firstStrayByte(std::string_view text);

/// Valid UTF-8 on one line: stray bytes and control characters are spelt \xNN.
std::string printable(std::string_view text);
/// A file's text as UTF-8, whichever byte order mark it was saved with. Faulty UTF-16 ends in a NUL at the fault.
std::string decodeText(std::string_view bytes);

/// Nothing unless the whole text is a finite number, such as "-1.5e3".
std::optional<double> numberIn(std::string_view text);

/// Sorts "layer 9" before "layer 10", in any letter case.
std::string naturalSortKey(std::string_view text);

/// Whether it is not empty, and has only ASCII letters, digits and these marks.
bool isPlainWord(std::string_view text, std::string_view marks);
std::string javaScriptQuoted(std::string_view text);
/// One CSV field that a spreadsheet will not take for a formula.
std::string csvField(std::string_view text);

/// Decimal units, as downloads are counted: "91.2 MB".
std::string formatBytes(uint64_t bytes);
/// "124 M"
std::string formatCount(uint64_t count);
/// "4.5", "6.56"
std::string formatBits(double bitsPerWeight);
/// "1.3e-4"
std::string formatError(double value);
/// Three significant digits, with an exponent below 0.001: "0.0482", "3.1e-5"
std::string formatFigure(double value);
/// Two significant digits, of a share: "7.1%", "0.042%"
std::string formatShare(double share);
/// "1260", "12.6", or "-" for NaN
std::string formatSpeed(double perSecond);
/// "40 seconds", "7 minutes", "2.5 hours"
std::string formatDuration(double seconds);
/// "768 × 3072"
std::string formatShape(std::span<const uint64_t> shape);
/// "1 tensor", "2 tensors"
std::string countOf(uint64_t count, std::string_view noun);
/// "a, b, c and 4 more"
std::string listOf(std::span<const std::string> names);

inline void append(std::vector<std::string>& notes, const std::vector<std::string>& more)
{
    notes.insert(notes.end(), more.begin(), more.end());
}

/// The system's words for a failure, in lower case.
std::string systemReason(std::error_code code);

} // namespace tierscope
