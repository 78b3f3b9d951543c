#pragma once

#include "platform/scratch.h"
#include "runtimes/runner.h"

#include <nlohmann/json.hpp>

#include <list>

namespace tierscope {

/// Paths need not be UTF-8, which JSON must be.
nlohmann::json pathForScript(const std::filesystem::path& path);
std::string lineForScript(const nlohmann::json& job);

/// Tells the scripts of resources/eval what to run, for the versions of one model.
class ScriptJobs {
public:
    ScriptJobs(const Source& source, const RunnerOptions& options);

    /// Of the files around the model that a run reads.
    const std::string& identity() const { return m_identity; }
    /// `name` is what errors call the model.
    nlohmann::json jobFor(const std::filesystem::path& model, const std::filesystem::path& name,
                          const Workload& workload, const Task& task) const;

private:
    /// Where a script finds the file. Empty for none.
    std::filesystem::path adopt(const InputFilePtr& file);

    std::list<ScratchFolder> m_copies;
    std::string m_identity;
    std::filesystem::path m_tokenizer;
    std::filesystem::path m_slotMap;
};

} // namespace tierscope
