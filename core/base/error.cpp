#include "base/error.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope {

std::string faultOf(const std::filesystem::path& location, std::string_view cause)
{
    return fmt::format("{}: {}.", printable(location.string()), printable(cause));
}

void failOn(const std::filesystem::path& location, std::string_view cause, Remedy remedy)
{
    throw Error(faultOf(location, cause), remedy);
}

} // namespace tierscope
