#pragma once

#include <filesystem>
#include <vector>

namespace tierscope {

/// Sorted, through linked subfolders too, and without hidden files. It is an Error if there is no such folder.
std::vector<std::filesystem::path> dataFilesIn(const std::filesystem::path& folder);

/// How much of the user's data, from its start, a calibration may read: from `least` to `most`, and half of what lies
/// beyond `least`. The rest is held out for scoring. It is all of it, if that would leave less than `leastHeldOut`.
size_t calibrationPartOf(size_t size, size_t least, size_t most, size_t leastHeldOut);

} // namespace tierscope
