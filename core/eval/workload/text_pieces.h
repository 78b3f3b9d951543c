#pragma once

#include "runtimes/workload.h"

namespace tierscope {

/// With LF for every line ending, so that a file scores the same wherever it was saved.
std::string readProse(const std::filesystem::path& path);

/// From the first word that starts at or after `start`, to the end of the word that passes `count` bytes.
std::string_view wordsAt(std::string_view text, size_t start, size_t count);

/// JSON Lines, or a JSON list, of rows that each have a "text" or "messages".
std::vector<TextPiece> parseTextRows(std::string_view text, const std::filesystem::path& path);

/// A text file, a file of such rows, or a folder of either, whose files take turns so that any start is a fair mixture.
/// What comes after the first `mostBytes` may be left out. Files of a folder that are not text are named in the notes.
std::vector<TextPiece> readTextPieces(const std::filesystem::path& path, size_t mostBytes,
                                      std::vector<std::string>& notes);

struct SplitText {
    std::vector<TextPiece> calibration;
    std::vector<TextPiece> heldOut;
};

/// At calibrationPartOf(). A conversation stays whole.
SplitText splitText(std::vector<TextPiece> pieces, size_t leastBytes, size_t mostBytes);

/// With "role: " before each message.
std::string plainTextOf(const std::vector<TextPiece>& pieces);

} // namespace tierscope
