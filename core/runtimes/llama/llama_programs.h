#pragma once

#include "platform/child_process.h"
#include "platform/llama_install.h"
#include "runtimes/llama/ambient_options.h"
#include "tasks/task.h"

#include <memory>

namespace tierscope {

/// Every llama.cpp has this one.
inline constexpr std::string_view kSampleProgram = "llama-perplexity";

/// In the folder in the settings, or else in Tierscope's own llama.cpp, or else on PATH.
std::optional<LlamaProgram> findLlamaProgram(std::string_view name);
/// Whether neither the user nor setup has chosen the one in use.
bool isLlamaFromPath();
/// If it is missing, the Error says what to install.
LlamaProgram requireLlamaProgram(std::string_view name);
/// The line as it runs on this computer, where a package's llama.cpp is not on PATH. It is not for sharing.
std::string withProgramLocated(const std::string& loadLine);

/// Starts the programs of the llama.cpp in use.
class LlamaPrograms {
public:
    /// With no arguments, those of the settings are taken. The task is told of the variables that runs do not get.
    LlamaPrograms(const std::string& extraArguments, const Task& task);

    /// The user's arguments come between the defaults, which they may override, and `required`, which they may not.
    std::unique_ptr<ChildProcess> start(std::string_view name, const std::filesystem::path& model, const Task& task,
                                        const std::vector<std::string>& required,
                                        const std::filesystem::path& folder = {}) const;
    std::unique_ptr<ChildProcess> start(const LlamaProgram& program, const std::filesystem::path& model,
                                        const Task& task, const std::vector<std::string>& required,
                                        const std::filesystem::path& folder = {}) const;
    /// tierscope-capture, placed on the devices as llama.cpp's own programs would be for batches of this many tokens.
    std::unique_ptr<ChildProcess> startHelper(const std::filesystem::path& helper, const std::filesystem::path& model,
                                              const std::filesystem::path& job, size_t tokens, const Task& task) const;
    /// The user's, less the RPC servers' addresses: work that one of them cut short goes on with any others.
    std::vector<std::string> argumentsWithoutServers() const;
    std::string identity() const;
    bool usesOtherMachines() const;

private:
    std::vector<std::string> m_extra;
    AmbientOptions m_ambient;
};

} // namespace tierscope
