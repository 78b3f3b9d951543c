#pragma once

#include "model/model.h"
#include "platform/output_file.h"

namespace tierscope {

/// Of all that decides the file's bytes.
uint64_t contentKeyOf(const Model& model, const Plan& plan, const FileLayout& file);

/// The files of a split export that are complete, kept so that a run which is cut short can be taken up again. Each is
/// ".tierscope-SET-KEY-CHECKSUM.finished", where the key covers all that decides its bytes.
class FinishedShards {
public:
    /// Removes those that an earlier export to this name left, and that this one has no use for.
    FinishedShards(const Model& model, const Plan& plan, std::span<const FileLayout> files);

    ~FinishedShards();
    FinishedShards(const FinishedShards&) = delete;
    FinishedShards& operator=(const FinishedShards&) = delete;

    /// False for an export that is not split, or without the store.
    bool keepsAny() const { return !m_shards.empty(); }
    bool resumes() const;
    /// Where an earlier run left this file whole, or empty.
    std::filesystem::path earlier(size_t file) const { return file < m_shards.size() ? m_shards[file].found : ""; }
    void keep(size_t file, OutputSet& outputs);
    /// For an export that cannot succeed as it is.
    void discard();
    /// What the user should know, a sentence each.
    const std::vector<std::string>& notes() const { return m_notes; }
    /// For an export that was cut short. Empty if nothing is kept.
    std::string describeKept() const;

private:
    struct Shard {
        /// Its name up to the checksum.
        std::filesystem::path stem;
        uint64_t size = 0;
        std::filesystem::path found;
    };

    void lookIn(const std::filesystem::path& folder, const std::string& ownStart);

    std::vector<Shard> m_shards;
    /// The store's entry for each folder's.
    std::vector<std::pair<store::Key, store::Folder>> m_entries;
    std::vector<std::string> m_notes;
};

} // namespace tierscope
