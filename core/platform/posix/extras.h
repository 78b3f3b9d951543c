#pragma once

#include <cstdint>
#include <filesystem>

/// What one system offers beyond POSIX. Each returns false, 0 or an empty path where it is not to be had, and the
/// caller then takes a portable way. linux/ has them, and plain/ has none.
namespace tierscope::extras {

/// Returns 0 or an errno value, which is EOPNOTSUPP where no room can be taken ahead.
int allocate(int descriptor, uint64_t size);
bool exchangeNames(const std::filesystem::path& one, const std::filesystem::path& other);
/// Also takes away a list that the new file inherited from its folder. False if the other has a list that is not
/// carried over.
bool copyAccessList(const std::filesystem::path& from, int descriptor, bool hasSameGroup);

/// Safe between fork and exec.
bool closeOnExecFrom(int descriptor);
std::filesystem::path programPath();
size_t allowedCores();
void lowerThreadPriority();

} // namespace tierscope::extras
