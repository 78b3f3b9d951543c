#include "export/finished_shards.h"

#include "base/hash.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/native_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEnding = ".finished";

fs::path withChecksum(fs::path stem, const fs::path& file)
{
    return stem += fmt::format("{:016x}{}", checksumOf(LocalFile(file)), kEnding);
}

/// The same however many shards there are.
std::string startOfNames(const fs::path& firstFile)
{
    static const RE2 numbering(R"(-\d{5}-of-\d{5})");
    std::string name = firstFile.filename().string();
    RE2::Replace(&name, numbering, "");
    return fmt::format(".tierscope-{:08x}-", hashText(name) >> 32);
}

} // namespace

uint64_t contentKeyOf(const Model& model, const Plan& plan, const FileLayout& file)
{
    uint64_t key = hashText(TIERSCOPE_VERSION + model.source().name() + identityOf(plan.options), kCodecVersion);
    for (const InputFilePtr& input : model.source().files())
        key = hashText(input->identity(), key);
    for (const Segment& segment : file.segments()) {
        std::string text = fmt::format("{} {}", segment.index(), sizeOf(segment));
        if (const auto* literal = std::get_if<std::string>(&segment)) {
            text += *literal;
        } else if (const auto* extent = std::get_if<Extent>(&segment)) {
            text += fmt::format(" {}", extent->offset);
        } else if (const auto* plane = std::get_if<EncodedPlane>(&segment)) {
            const Tier& tier = *model.target().encodedTier(plane->tensor, plan);
            text += fmt::format(" {} {} {} {}", plane->tensor, plane->plane, plane->transposed,
                                model.target().offer(plane->tensor, tier, plan.options).codec->traits().key);
        }
        key = hashText(text, key);
    }
    return key;
}

FinishedShards::FinishedShards(const Model& model, const Plan& plan, std::span<const FileLayout> files)
{
    const bool keeps = plan.splitBytes > 0 && files.size() > 1 && !store::isBypassed();
    const std::string start = startOfNames(files.front().path());
    std::set<fs::path> folders;
    for (const FileLayout& file : files) {
        const fs::path& folder = *folders.insert(fs::absolute(destinationOf(file.path())).parent_path()).first;
        if (keeps)
            m_shards.push_back(
                {folder / fmt::format("{}{:016x}-", start, contentKeyOf(model, plan, file) + m_shards.size()),
                 file.size()});
    }
    for (const fs::path& folder : folders) {
        const store::Key key(store::Kind::Shards, (folder / start).string());
        m_entries.emplace_back(key, keeps ? store::adopt(key, folder / start) : nullptr);
        lookIn(folder, start);
    }
    if (const auto found = std::ranges::count_if(m_shards, [](const Shard& shard) { return !shard.found.empty(); }))
        m_notes.push_back(fmt::format("The export went on from an earlier run, which had finished {} of its {} files.",
                                      found, m_shards.size()));
}

FinishedShards::~FinishedShards()
{
    const auto isLeft = [](const Shard& shard) { return nameIsTaken(shard.found); };
    for (auto& [key, entry] : m_entries) {
        entry.reset();
        if (std::ranges::none_of(m_shards, isLeft))
            store::erase(key);
    }
}

bool FinishedShards::resumes() const
{
    return std::ranges::any_of(m_shards, [](const Shard& shard) { return !shard.found.empty(); });
}

void FinishedShards::lookIn(const fs::path& folder, const std::string& ownStart)
{
    uint64_t freed = 0;
    uint64_t others = 0;
    for (const fs::path& path : LocalTree().entriesOf(folder)) {
        const std::string name = path.filename().string();
        std::error_code failure;
        if (!name.starts_with(".tierscope-") || !name.ends_with(kEnding)
            || !fs::is_regular_file(fs::symlink_status(path, failure)))
            continue;
        const uint64_t size = fs::file_size(path, failure);
        const auto shard = std::ranges::find(m_shards, folder / name.substr(0, name.rfind('-') + 1), &Shard::stem);
        if (!name.starts_with(ownStart))
            others += size;
        else if (shard != m_shards.end() && shard->size == size && withChecksum(shard->stem, path) == path)
            shard->found = path;
        else if (fs::remove(path, failure))
            freed += size;
    }
    const std::string place = printable(folder.string());
    if (freed > 0)
        m_notes.push_back(fmt::format("Removed {} that an interrupted export to this name left in {}, since it differs "
                                      "from this one or was damaged.",
                                      formatBytes(freed), place));
    if (others > 0)
        m_notes.push_back(
            fmt::format("Another split export has {} in {}, as .tierscope-*{}: run it again to finish it, "
                        "or clear the cache.",
                        formatBytes(others), place, kEnding));
}

void FinishedShards::keep(size_t file, OutputSet& outputs)
{
    if (file >= m_shards.size())
        return;
    Shard& shard = m_shards[file];
    const fs::path name = withChecksum(shard.stem, outputs.temporaryOf(file));
    outputs.setAside(file, name);
    shard.found = name;
}

void FinishedShards::discard()
{
    std::error_code ignored;
    for (Shard& shard : m_shards) {
        fs::remove(shard.found, ignored);
        shard.found.clear();
    }
}

std::string FinishedShards::describeKept() const
{
    uint64_t count = 0;
    uint64_t bytes = 0;
    for (const Shard& shard : m_shards) {
        count += shard.found.empty() ? 0 : 1;
        bytes += shard.found.empty() ? 0 : shard.size;
    }
    return count == 0
        ? ""
        : fmt::format("The same export will go on from the {} of {} files ({}) that it has finished, which "
                      "are kept as .tierscope-*{}.",
                      count, m_shards.size(), formatBytes(bytes), kEnding);
}

} // namespace tierscope
