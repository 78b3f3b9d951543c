#pragma once

#include "tasks/task.h"

#include <filesystem>
#include <vector>

namespace tierscope {

/// The user's own llama.cpp, so that its GPU build is used.
class LlamaPrograms {
public:
    /// With no arguments, those of the settings are taken.
    explicit LlamaPrograms(const std::string& extraArguments);

    /// From the folder in the settings, or else from PATH. If it is missing, the Error says what to install.
    static std::filesystem::path find(std::string_view name);

    /// The user's arguments come between the defaults, which they may override, and `required`, which they may not.
    std::vector<std::string> command(std::string_view name, const std::filesystem::path& model, const Task& task,
                                     const std::vector<std::string>& required) const;
    std::string identity() const;
    bool usesOtherMachines() const;

private:
    std::vector<std::string> m_extra;
};

} // namespace tierscope
