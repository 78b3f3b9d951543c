#include "base/stop_scope.h"

#include "base/error.h"

#include <utility>

namespace tierscope {
namespace {

thread_local std::stop_token innermostStop;

} // namespace

StopScope::StopScope(std::stop_token stop)
    : m_outer(std::exchange(innermostStop, std::move(stop)))
{
}

StopScope::~StopScope()
{
    innermostStop = std::move(m_outer);
}

const std::stop_token& StopScope::current()
{
    return innermostStop;
}

void throwIfStopped(const std::stop_token& stop)
{
    if (stop.stop_requested())
        throw Cancelled();
}

} // namespace tierscope
