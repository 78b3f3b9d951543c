#pragma once

#include "report/ladder_report.h"

#include <nlohmann/json.hpp>

namespace tierscope {

/// A hidden file in a ladder's folder. It says which files there are the ladder's own, and which rungs are finished.
class LadderJournal {
public:
    explicit LadderJournal(std::filesystem::path folder);

    /// Paths are within the folder.
    bool owns(const std::filesystem::path& file) const;
    /// Before they are written, so that a kill cannot leave one that seems another's.
    void claim(const std::vector<std::filesystem::path>& files);

    /// Nothing unless it was made under the same key, and its files are as they were.
    std::optional<Rung> find(const std::string& name, uint64_t key) const;
    void record(const Rung& rung, uint64_t key);

private:
    std::string stampOf(const std::vector<FileSize>& files) const;
    void save() const;

    std::filesystem::path m_folder;
    nlohmann::json m_root;
};

} // namespace tierscope
