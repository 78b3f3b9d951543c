#include "runtimes/llama/llama_server.h"

#include "base/error.h"
#include "tasks/thread_pool.h"

#include <fmt/format.h>
#include <httplib.h>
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
    m_client = std::make_unique<httplib::Client>(loopback, port);
    m_client->set_tcp_nodelay(true);
    m_client->set_read_timeout(1);
    // A server that goes away in the middle of a request must not take this process with it.
    std::signal(SIGPIPE, SIG_IGN);
    for (bool isReady = false; !isReady;) {
        if (!m_process->poll(task.stop))
            failOn(m_name, m_process->describeEnd());
        const httplib::Result health = m_client->Get("/health");
        isReady = health && health->status == 200;
        // 503 means that the model is still loading.
        if (health && !isReady && health->status != 503)
            failOn(m_name,
                   fmt::format("llama-server answers /health with {}, so check its extra arguments", health->status));
    }
    m_client->set_read_timeout(std::chrono::hours(1));
}

LlamaServer::~LlamaServer() = default;

nlohmann::json LlamaServer::post(const std::string& route, const nlohmann::json& body)
{
    httplib::Result result(nullptr, httplib::Error::Unknown);
    const auto pending = runOnPool([&] { result = m_client->Post(route, body.dump(), "application/json"); });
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
    if (!result) {
        for (int wait = 0; wait < 25 && m_process->poll(m_task.stop); ++wait) { }
        failOn(m_name, m_process->describeEnd());
    }
    nlohmann::json reply = nlohmann::json::parse(result->body, nullptr, false);
    if (result->status != 200) {
        const auto message = "/error/message"_json_pointer;
        failOn(m_name,
               fmt::format("llama-server refused {}: {}", route,
                           reply.contains(message) ? reply[message].dump() : std::to_string(result->status)));
    }
    return reply;
}

} // namespace tierscope
