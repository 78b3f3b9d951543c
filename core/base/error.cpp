#include "base/error.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {

void failOn(const std::filesystem::path& location, std::string_view cause)
{
    throw Error(fmt::format("{}: {}.", printable(location.string()), printable(cause)));
}

} // namespace tierscope
