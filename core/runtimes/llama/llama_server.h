#pragma once

#include "platform/child_process.h"
#include "runtimes/llama/llama_programs.h"
#include "runtimes/runner.h"

#include <nlohmann/json_fwd.hpp>

#include <memory>

namespace tierscope {

/// A llama-server on a free loopback port, which is stopped when this object goes.
class LlamaServer {
public:
    /// Returns once the model is loaded.
    LlamaServer(const LlamaPrograms& programs, const RunRequest& request, std::vector<std::string> options,
                const Task& task);

    nlohmann::json post(const std::string& route, const nlohmann::json& body);

private:
    std::filesystem::path m_name;
    const Task& m_task;
    std::unique_ptr<ChildProcess> m_process;
    std::string m_origin;
};

} // namespace tierscope
