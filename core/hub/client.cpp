#include "hub/client.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "hub/client_settings.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <condition_variable>
#include <utility>

namespace tierscope::hub {
namespace {

constexpr int kMostRedirects = 10;
/// A download is worth more patience than opening is.
constexpr int kListingTries = 4;
constexpr int kRangeTries = 7;
constexpr double kFirstPauseSeconds = 0.25;
constexpr long kLongestPauseSeconds = 120;

void pause(double seconds)
{
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, StopScope::current(), std::chrono::duration<double>(seconds),
                                           [] { return false; });
    throwIfStopped(StopScope::current());
}

/// From Retry-After, or from the Hub's RateLimit: "api";r=0;t=55
long secondsToWait(const http::Response& response)
{
    long seconds = 0;
    const std::string after = response.header("retry-after");
    if (RE2::FullMatch(after, R"(0*(\d{1,9}))", &seconds))
        return seconds;
    return response.status == 429 && RE2::PartialMatch(response.header("ratelimit"), R"(;\s*t=(\d{1,9}))", &seconds)
        ? seconds
        : http::secondsUntil(after);
}

bool mayPass(const http::Response& response)
{
    return response.failure.empty() ? response.status == 408 || response.status == 429 || response.status >= 500
                                    : !response.isHopeless;
}

} // namespace

Client::Client()
    : m_endpoint(hub::endpoint())
    , m_origin(http::originOf(m_endpoint))
    , m_token(accessToken())
{
    if (m_origin.empty())
        throw Error("HF_ENDPOINT is not a web address that starts with https:// or http://.");
}

Answer Client::follow(const Request& request) const
{
    const auto limitFor = [&](long status) -> size_t {
        if (status == 200 && request.offset)
            return *request.offset + request.mostBytes <= kMostBytesWithoutRanges ? *request.offset + request.mostBytes
                                                                                  : 0;
        return status == 200 || status == 206 ? request.mostBytes : 65536;
    };
    Answer answer{.address = request.shortcut.empty() ? request.address : request.shortcut};
    bool isWithHub = true;
    for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
        const std::string origin = http::originOf(answer.address);
        if (origin.empty() || (m_origin.starts_with("https") && !origin.starts_with("https")))
            throw ReadError(
                faultOf(request.subject, "the server redirects to an address that is not a secure web address"));
        isWithHub &= origin == m_origin;
        std::vector<std::string> headers;
        if (isWithHub && !m_token.empty())
            headers.push_back("Authorization: Bearer " + m_token);
        if (request.offset)
            headers.push_back(
                fmt::format("Range: bytes={}-{}", *request.offset, *request.offset + request.mostBytes - 1));
        answer.response = http::send({.address = answer.address,
                                      .headers = headers,
                                      .stallSeconds = stallSeconds(),
                                      .limitFor = limitFor,
                                      .certificates = certificateFile()});
        RE2::PartialMatch(answer.response.header("x-linked-etag"), "([0-9a-f]{40,64})", &answer.linkedHash);
        if (answer.response.redirect.empty())
            return answer;
        answer.address = answer.response.redirect;
    }
    throw ReadError(faultOf(request.subject, "the server redirects in a circle"));
}

/// No words of the server's are quoted, since they may echo the token.
std::string Client::describeRefusal(const Answer& answer) const
{
    const http::Response& response = answer.response;
    const std::string code = response.header("x-error-code");
    if (!response.failure.empty())
        return fmt::format("{} cannot be reached: {}", http::originOf(answer.address), response.failure);
    if (code == "GatedRepo")
        return fmt::format("this model is gated, so accept its terms on its page, and {}",
                           m_token.empty() ? "set HF_TOKEN" : "wait until your account is let in");
    if (code == "RevisionNotFound")
        return "the repository has no such revision";
    if (code == "EntryNotFound")
        return "the repository has no such file";
    switch (response.status) {
    case 401:
        return m_token.empty() ? "there is no such repository, or it is private and needs HF_TOKEN"
                               : "there is no such repository, or the Hub does not accept your token for it; a login "
                                 "from a browser expires, and hf auth login renews it";
    case 403:
        return fmt::format("the server refuses access (403){}",
                           m_token.empty() ? ", and no HF_TOKEN is set" : " with your token");
    case 404: return "the Hub has nothing of this name";
    case 416: return "the file changed on the server while it was open, so open it again";
    case 429:
        return fmt::format("the Hub has had too many requests, so try again {}",
                           secondsToWait(response) > 0
                               ? "in " + formatDuration(static_cast<double>(secondsToWait(response)))
                               : "later");
    default: return fmt::format("the server answers with the error {}", response.status);
    }
}

Answer Client::get(Request request) const
{
    if (isOffline())
        throw Unreachable(printable(request.subject.string())
                          + ": HF_HUB_OFFLINE is set, and this is not on this machine.");
    for (int tries = 1;; ++tries) {
        Answer answer = follow(request);
        const http::Response& response = answer.response;
        if (response.failure.empty() && (response.status == 200 || response.status == 206))
            return answer;
        const bool wasShortcut = !std::exchange(request.shortcut, {}).empty();
        if (wasShortcut && !mayPass(response))
            continue;
        const long asked = secondsToWait(response);
        if (mayPass(response) && tries < (request.offset ? kRangeTries : kListingTries)
            && asked <= kLongestPauseSeconds)
            pause(std::max(static_cast<double>(asked), kFirstPauseSeconds * (1 << (tries - 1))));
        else if (mayPass(response) || !response.failure.empty() || response.status == 401)
            throw Unreachable(faultOf(request.subject, describeRefusal(answer)));
        else
            throw ReadError(faultOf(request.subject, describeRefusal(answer)));
    }
}

} // namespace tierscope::hub
