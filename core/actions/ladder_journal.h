#pragma once

#include "report/ladder_report.h"

#include <map>
#include <set>

namespace tierscope {

/// A hidden file in a ladder's folder, which lists its rungs and the checksums of the files that it wrote. Paths are
/// within the folder. The file is published with it, so it names nothing else on this machine.
class LadderJournal {
public:
    /// One that cannot be read is an Error, or with `startsAfresh` is as good as none.
    LadderJournal(std::filesystem::path folder, bool startsAfresh);

    /// A fingerprint of the weights that its rungs were made from, or empty.
    std::string model;
    std::map<std::string, Rung> rungs;

    /// Of the file as it is now. Empty if there is none.
    const std::string& checksumAt(const std::filesystem::path& file) const;
    bool lists(const std::filesystem::path& file) const { return m_files.contains(file.generic_string()); }
    /// A file is the ladder's only while it holds what the ladder wrote.
    bool owns(const std::filesystem::path& file) const;
    bool isIntact(const Rung& rung) const;

    /// Saves, before the file takes its name, so that a kill leaves the ladder's own there either way.
    void claim(const std::filesystem::path& file, const std::string& checksum);
    /// Deletes the file if it is the ladder's, and forgets it.
    void remove(const std::filesystem::path& file);
    void save() const;

private:
    void read();

    std::filesystem::path m_folder;
    std::map<std::string, std::set<std::string>> m_files;
    mutable std::map<std::filesystem::path, std::pair<std::string, std::string>> m_checksums;
};

std::string checksumText(const ByteSource& file);

/// As the journal and the store have it.
std::string rungAsText(const Rung& rung);
Rung rungFromText(const std::string& name, const std::string& text);

} // namespace tierscope
