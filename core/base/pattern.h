#pragma once

#include <memory>
#include <optional>
#include <string_view>

namespace tierscope {

/// A regular expression that a user wrote: ECMAScript's syntax over bytes, with a limit on each search's steps.
class Pattern {
public:
    /// Nothing if it is not valid.
    static std::optional<Pattern> compile(std::string_view expression);

    /// Whether it matches any part of the text, or nothing if the search passes the limit. A StopScope cancels it.
    std::optional<bool> isFoundIn(std::string_view text) const;

private:
    struct Compiled;

    std::shared_ptr<const Compiled> m_compiled;
};

} // namespace tierscope
