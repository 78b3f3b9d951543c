#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace tierscope {

/// The runs of an unfinished measurement, in a file, so that it can go on after an interruption.
class RunJournal {
public:
    /// Takes up the file's runs if it was written under the same key. The path is that of the measurement's result with
    /// an extension added, and the file is kept as private as an earlier result there.
    RunJournal(std::filesystem::path path, std::string_view key);

    size_t size() const { return m_damages.size(); }
    std::optional<double> find(std::string_view run) const;
    void record(std::string_view run, double damage);
    void discard() const;

private:
    std::filesystem::path m_path;
    std::string m_key;
    std::map<std::string, double> m_damages;
};

} // namespace tierscope
