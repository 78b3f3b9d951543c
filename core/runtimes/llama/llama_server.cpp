#include "runtimes/llama/llama_server.h"

#include "base/error.h"
#include "base/http.h"
#include "tasks/thread_pool.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tierscope {

LlamaServer::LlamaServer(const LlamaPrograms& programs, const RunRequest& request, std::vector<std::string> options,
                         const Task& task)
    : m_name(request.name)
    , m_task(task)
{
    constexpr const char* loopback = "127.0.0.1";
    const int port = freeLoopbackPort();
    options.insert(options.end(), {"--host", loopback, "--port", std::to_string(port), "--offline", "--parallel", "1"});
    m_process = programs.start("llama-server", request.model, task, options);
    m_origin = fmt::format("http://{}:{}", loopback, port);
    for (long status = 0; status != 200;) {
        if (!m_process->poll(task.stop))
            failOn(m_name, m_process->describeEnd());
        status = http::send({.address = m_origin + "/health", .stallSeconds = 1, .mayUseProxy = false}).status;
        // 503 means that the model is still loading.
        if (status != 0 && status != 200 && status != 503)
            failOn(m_name, fmt::format("llama-server answers /health with {}, so check its extra arguments", status));
    }
}

nlohmann::json LlamaServer::post(const std::string& route, const nlohmann::json& body)
{
    constexpr long anHour = 3600;
    // An empty Expect saves a round trip before a long body.
    const http::Request request{.address = m_origin + route,
                                .headers = {"Content-Type: application/json", "Expect:"},
                                .stallSeconds = anHour,
                                .body = body.dump(),
                                .mayUseProxy = false};
    http::Response result;
    const auto pending = runOnPool([&] { result = http::send(request); });
    try {
        // The server blocks unless its log is read, and reading it is also where a cancel shows.
        while (pending.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready)
            m_process->poll(m_task.stop, 0);
        m_process->poll(m_task.stop, 0);
    } catch (...) {
        m_process.reset();
        pending.wait();
        throw;
    }
    pending.get();
    if (!result.failure.empty()) {
        for (int wait = 0; wait < 25 && m_process->poll(m_task.stop); ++wait) { }
        failOn(m_name, m_process->describeEnd());
    }
    nlohmann::json reply = nlohmann::json::parse(result.body, nullptr, false);
    if (result.status != 200) {
        const auto message = "/error/message"_json_pointer;
        failOn(m_name,
               fmt::format("llama-server refused {}: {}", route,
                           reply.contains(message) ? reply[message].dump() : std::to_string(result.status)));
    }
    return reply;
}

} // namespace tierscope
