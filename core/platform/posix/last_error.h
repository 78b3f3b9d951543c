#pragma once

#include "platform/native_file.h"

#include <cerrno>

namespace tierscope {

inline std::error_code lastError()
{
    return {errno, std::generic_category()};
}

/// From what a call returned, which is negative on failure.
inline std::error_code failureOf(int result)
{
    return result < 0 ? lastError() : std::error_code();
}

inline OpenedFile openedAs(int result)
{
    return {Descriptor(result), failureOf(result)};
}

} // namespace tierscope
