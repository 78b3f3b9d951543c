// For macOS and any other POSIX system. The libcxx preset builds this on Linux, so that the portable ways are tested.
#include "platform/posix/extras.h"

#include <cerrno>

namespace tierscope::extras {

int allocate(int /*descriptor*/, uint64_t /*size*/)
{
    return EOPNOTSUPP;
}

bool exchangeNames(const std::filesystem::path& /*one*/, const std::filesystem::path& /*other*/)
{
    return false;
}

bool copyAccessList(const std::filesystem::path& /*from*/, int /*descriptor*/, bool /*hasSameGroup*/)
{
    return true;
}

bool closeOnExecFrom(int /*descriptor*/)
{
    return false;
}

std::filesystem::path programPath()
{
    return {};
}

size_t allowedCores()
{
    return 0;
}

void lowerThreadPriority() { }

} // namespace tierscope::extras
