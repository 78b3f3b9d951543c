#pragma once

#include <stop_token>

namespace tierscope {

/// While one lives, this thread's reads of input files throw Cancelled once the token is stopped. So every parser and
/// decoder can be cancelled, and none of them needs a parameter for it.
class StopScope {
public:
    explicit StopScope(std::stop_token stop);
    ~StopScope();
    StopScope(const StopScope&) = delete;
    StopScope& operator=(const StopScope&) = delete;

    /// The innermost scope's token. Outside any scope it never stops.
    static const std::stop_token& current();

private:
    std::stop_token m_outer;
};

void throwIfStopped(const std::stop_token& stop);

} // namespace tierscope
