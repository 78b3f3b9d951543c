#include "base/http.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "base/text.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <mutex>

namespace tierscope::http {
namespace {

template <typename T, auto release>
using Owned = std::unique_ptr<T, decltype([](T* each) { release(each); })>;

std::string takeText(char* text, size_t length = std::string::npos)
{
    const Owned<char, curl_free> owned(text);
    return !text ? std::string() : length == std::string::npos ? std::string(text) : std::string(text, length);
}

/// It keeps its connections open from one request to the next.
using Session = Owned<CURLM, curl_multi_cleanup>;

class Sessions {
public:
    Sessions() { curl_global_init(CURL_GLOBAL_DEFAULT); }

    Session take()
    {
        const std::scoped_lock lock(m_mutex);
        if (m_idle.empty())
            return Session(curl_multi_init());
        Session session = std::move(m_idle.back());
        m_idle.pop_back();
        return session;
    }

    void giveBack(Session session)
    {
        const std::scoped_lock lock(m_mutex);
        m_idle.push_back(std::move(session));
    }

private:
    std::mutex m_mutex;
    std::vector<Session> m_idle;
};

struct Transfer {
    CURL* handle;
    const std::function<size_t(long)>& limitFor;
    Response response;
};

size_t receiveBody(char* bytes, size_t /*one*/, size_t count, void* context)
{
    auto& [handle, limitFor, response] = *static_cast<Transfer*>(context);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
    const size_t taken = std::min(count, limitFor(response.status) - response.body.size());
    response.body.append(bytes, taken);
    response.isCut = taken < count;
    return taken;
}

CURLcode perform(CURLM* session, CURL* handle)
{
    const std::stop_token& stop = StopScope::current();
    const std::stop_callback wake(stop, [session] { curl_multi_wakeup(session); });
    curl_multi_add_handle(session, handle);
    for (int running = 1; curl_multi_perform(session, &running) == CURLM_OK && running > 0 && !stop.stop_requested();)
        curl_multi_poll(session, nullptr, 0, 1000, nullptr);
    int left = 0;
    const CURLMsg* end = curl_multi_info_read(session, &left);
    const CURLcode result = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(session, handle);
    throwIfStopped(stop);
    return result;
}

std::string describeFailure(CURLcode code)
{
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT: return "the connection stalled";
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2_STREAM: return "the connection was dropped";
    default: return lowerCase(curl_easy_strerror(code));
    }
}

} // namespace

std::string Response::header(std::string_view name) const
{
    const auto found = headers.find(name);
    return found == headers.end() ? std::string() : found->second;
}

Response send(const Request& request)
{
    // Never destroyed, since the pool's threads outlive main().
    static auto* const sessions = new Sessions;
    Session session = sessions->take();
    Owned<curl_slist, curl_slist_free_all> list;
    for (const std::string& header : request.headers)
        list.reset(curl_slist_append(list.release(), header.c_str()));
    const Owned<CURL, curl_easy_cleanup> owned(curl_easy_init());
    CURL* handle = owned.get();
    if (!handle || !session)
        throw std::bad_alloc();
    Transfer transfer{handle, request.limitFor};
    curl_easy_setopt(handle, CURLOPT_URL, request.address.c_str());
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, list.get());
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "tierscope/" TIERSCOPE_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    // Cancelling does not wait for a name to be looked up.
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, request.stallSeconds);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, request.stallSeconds);
    if (!request.mayUseProxy)
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (!request.certificates.empty())
        curl_easy_setopt(handle, CURLOPT_CAINFO, request.certificates.c_str());
    if (request.body) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body->data());
    }
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receiveBody);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);

    const CURLcode code = perform(session.get(), handle);
    sessions->giveBack(std::move(session));
    Response& response = transfer.response;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response.status);
    for (curl_header* each = nullptr; (each = curl_easy_nextheader(handle, CURLH_HEADER, -1, each)) != nullptr;)
        response.headers[lowerCase(each->name)] = trimmed(each->value);
    if (const char* next = nullptr; curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &next) == CURLE_OK && next)
        response.redirect = next;
    if (code != CURLE_OK && !response.isCut)
        response.failure = describeFailure(code);
    response.isHopeless =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE || code == CURLE_URL_MALFORMAT;
    return std::move(response);
}

std::string originOf(const std::string& address)
{
    const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
    if (curl_url_set(parsed.get(), CURLUPART_URL, address.c_str(), 0) != CURLUE_OK)
        return {};
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
        return lowerCase(takeText(text));
    };
    const std::string scheme = part(CURLUPART_SCHEME);
    return scheme == "http" || scheme == "https"
        ? fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT))
        : "";
}

std::string percentEncoded(std::string_view step)
{
    return step.empty() ? "" : takeText(curl_easy_escape(nullptr, step.data(), static_cast<int>(step.size())));
}

std::string percentDecoded(std::string_view text)
{
    int length = 0;
    char* decoded =
        text.empty() ? nullptr : curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &length);
    return takeText(decoded, static_cast<size_t>(length));
}

long secondsUntil(const std::string& date)
{
    return static_cast<long>(
        std::clamp<time_t>(curl_getdate(date.c_str(), nullptr) - std::time(nullptr), 0, INT32_MAX));
}

} // namespace tierscope::http
