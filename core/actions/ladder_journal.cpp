#include "actions/ladder_journal.h"

#include "base/text.h"
#include "platform/local_file.h"
#include "platform/native_file.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kJournalName = ".tierscope-ladder.json";
constexpr std::string_view kLadderFormat = "tierscope-ladder";
/// Version 2 adds the model, the checksums, and each rung's rounding.
constexpr int kLadderFormatVersion = 2;

/// A journal may have come with someone else's folder.
fs::path pathWithin(const std::string& text)
{
    fs::path path = canBePath(text) ? text : "";
    if (path.empty() || path.has_root_path() || std::ranges::count(path, "..") > 0)
        throw Error(fmt::format("It lists {}, which is outside its folder.", printable(text)));
    return path;
}

/// Version 1 has no checksums, but the size and time of each rung's files. Its other files were written before the
/// journal, or a moment after.
std::set<fs::path> untouchedSinceVersion1(const fs::path& folder, const nlohmann::json& root)
{
    std::error_code ignored;
    const auto timeOf = [&](const fs::path& file) { return fs::last_write_time(folder / file, ignored); };
    std::set<fs::path> untouched;
    std::set<fs::path> others;
    for (const auto& [file, isListed] : root.at("files").items())
        others.insert(pathWithin(file));
    for (const nlohmann::json& rung : root.at("rungs")) {
        std::set<fs::path> files;
        std::string stamp;
        for (const nlohmann::json& file : rung.at("files")) {
            const fs::path& path = *files.insert(pathWithin(file.at(0))).first;
            stamp +=
                fmt::format("{} {} ", fs::file_size(folder / path, ignored), timeOf(path).time_since_epoch().count());
            others.erase(path);
        }
        if (rung.at("stamp") == stamp)
            untouched.merge(files);
    }
    // Where no stamp holds, the folder is a copy, whose times say nothing.
    for (const fs::path& file : untouched.empty() ? std::set<fs::path>() : others) {
        if (timeOf(file) < timeOf(kJournalName) + std::chrono::seconds(2))
            untouched.insert(file);
    }
    return untouched;
}

} // namespace

std::string checksumText(const ByteSource& file)
{
    return fmt::format("{:016x}", checksumOf(file));
}

std::string rungAsText(const Rung& rung)
{
    Json entry{{"bytes", rung.bytes},
               {"bpw", rung.bitsPerWeight},
               {"load", rung.loadLine},
               {"rounding", rung.rounding},
               {"rounding_rank", rung.roundingRank},
               {"damage", rung.damage},
               {"metric", rung.metric},
               {"workload", rung.workload},
               {"headings", rung.headings},
               {"figures", rung.figures},
               {"scores", rung.scores.empty() ? Json() : Json::parse(rung.scores)}};
    for (const auto& [path, bytes] : rung.files)
        entry["files"].push_back(Json::array({path.generic_string(), bytes}));
    return jsonText(entry);
}

Rung rungFromText(const std::string& name, const std::string& text)
{
    const Json entry = Json::parse(text);
    const bool isScored = !entry.at("scores").is_null();
    Rung rung{.name = printable(name),
              .bytes = entry.at("bytes"),
              .bitsPerWeight = entry.at("bpw"),
              .loadLine = entry.at("load"),
              // In version 1, a ladder that could score had calibrated.
              .rounding = entry.value("rounding", "rounded by an earlier ladder"),
              .roundingRank = entry.value("rounding_rank", isScored ? 2 : 0),
              .damage = entry.at("damage").is_null() ? NAN : entry.at("damage").get<double>(),
              .metric = entry.at("metric"),
              .workload = entry.at("workload"),
              .headings = entry.at("headings"),
              .figures = entry.at("figures"),
              .scores = isScored ? entry.at("scores").dump() : ""};
    for (const Json& file : entry.at("files"))
        rung.files.push_back({pathWithin(file.at(0)), file.at(1)});
    if (rung.files.empty())
        throw Error(fmt::format("Its rung {} has no files.", rung.name));
    return rung;
}

LadderJournal::LadderJournal(fs::path folder, bool startsAfresh)
    : m_folder(std::move(folder))
{
    try {
        if (nameIsTaken(m_folder / kJournalName))
            read();
    } catch (const Cancelled&) {
        throw;
    } catch (const std::exception& error) {
        if (!startsAfresh) {
            const bool isOurs = dynamic_cast<const Error*>(&error) != nullptr;
            throw Error(fmt::format("{}{}{}", faultOf(m_folder / kJournalName, "this ladder's journal cannot be read"),
                                    isOurs ? " " : "", isOurs ? error.what() : ""),
                        Remedy::Replace);
        }
        m_files.clear();
        rungs.clear();
    }
}

void LadderJournal::read()
{
    const fs::path path = m_folder / kJournalName;
    const nlohmann::json root = readVersionedFile(path, kLadderFormat, kLadderFormatVersion, "ladder's journal");
    model = JsonFields(path).text(root, "model");
    for (const auto& [name, entry] : root.at("rungs").items())
        rungs[name] = rungFromText(name, entry.dump());
    for (const auto& [file, checksums] : root.at("files").items())
        m_files[pathWithin(file).generic_string()] =
            checksums.is_array() ? checksums.get<std::set<std::string>>() : std::set<std::string>();
    for (const fs::path& file : root.at("version") == 1 ? untouchedSinceVersion1(m_folder, root) : std::set<fs::path>())
        m_files[file.generic_string()] = {checksumAt(file)};
}

const std::string& LadderJournal::checksumAt(const fs::path& file) const
{
    auto& [identity, checksum] = m_checksums[file];
    if (!LocalTree().isFile(m_folder / file))
        m_checksums[file] = {};
    else if (const LocalFile opened(m_folder / file); opened.identity() != identity)
        m_checksums[file] = {opened.identity(), checksumText(opened)};
    return checksum;
}

bool LadderJournal::owns(const fs::path& file) const
{
    return lists(file) && !checksumAt(file).empty() && m_files.at(file.generic_string()).contains(checksumAt(file));
}

bool LadderJournal::isIntact(const Rung& rung) const
{
    return std::ranges::all_of(rung.files, [&](const FileSize& file) { return owns(file.path); });
}

void LadderJournal::claim(const fs::path& file, const std::string& checksum)
{
    m_files[file.generic_string()] = {checksum, owns(file) ? checksumAt(file) : checksum};
    save();
}

void LadderJournal::remove(const fs::path& file)
{
    if (std::error_code ignored; owns(file))
        fs::remove(m_folder / file, ignored);
    m_files.erase(file.generic_string());
}

void LadderJournal::save() const
{
    Json root{{"format", kLadderFormat},
              {"version", kLadderFormatVersion},
              {"model", model},
              {"files", m_files},
              {"rungs", Json::object()}};
    for (const auto& [name, rung] : rungs)
        root["rungs"][name] = Json::parse(rungAsText(rung));
    writeWholeFile(m_folder / kJournalName, jsonText(root));
}

} // namespace tierscope
