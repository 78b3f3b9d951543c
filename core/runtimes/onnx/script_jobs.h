#pragma once

#include "platform/scratch.h"
#include "runtimes/runner.h"

#include <nlohmann/json.hpp>

#include <map>

namespace tierscope {

/// Paths need not be UTF-8, which JSON must be.
nlohmann::json pathForScript(const std::filesystem::path& path);
std::string lineForScript(const nlohmann::json& job);

/// Tells the scripts of resources/eval what to run, for the versions of one model.
class ScriptJobs {
public:
    ScriptJobs(const Source& source, const RunnerOptions& options);

    /// Of the scripts, and the files around the model that a run reads.
    const std::string& identity() const { return m_identity; }
    /// The command that starts one of the scripts.
    std::vector<std::string> commandFor(const std::filesystem::path& python, const char* script) const;
    /// The main graph comes first.
    nlohmann::json graphsOf(const RunRequest& request) const;
    /// Without its graphs.
    nlohmann::json jobFor(const char* action, const RunRequest& request, const Task& task) const;

private:
    /// Where a script finds the file. Empty for none.
    std::filesystem::path adopt(const InputFilePtr& file);

    const Source& m_source;
    /// Holds the scripts, and copies of files that are on the Hub.
    ScratchFolder m_folder;
    std::string m_identity;
    std::map<std::string, std::filesystem::path> m_files;
};

} // namespace tierscope
