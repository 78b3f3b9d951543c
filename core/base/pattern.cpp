#include "base/pattern.h"

#include "base/stop_scope.h"

// Boost.Regex has the look-ahead and back-references of std::regex, which a linear-time engine lacks, and unlike
// std::regex it counts its steps and does not recurse.
#include <boost/regex.hpp>

namespace tierscope {

struct Pattern::Compiled {
    boost::regex regex;
};

std::optional<Pattern> Pattern::compile(std::string_view expression)
try {
    constexpr auto syntax = boost::regex::ECMAScript | boost::regex::no_mod_m | boost::regex::no_mod_s;
    Pattern pattern;
    pattern.m_compiled = std::make_shared<Compiled>(Compiled{{expression.begin(), expression.end(), syntax}});
    return pattern;
} catch (const std::runtime_error&) {
    return std::nullopt;
}

std::optional<bool> Pattern::isFoundIn(std::string_view text) const
{
    throwIfStopped(StopScope::current());
    try {
        return boost::regex_search(text.begin(), text.end(), m_compiled->regex);
    } catch (const std::runtime_error&) {
        return std::nullopt;
    }
}

} // namespace tierscope
