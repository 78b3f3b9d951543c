#include "actions/ladder_journal.h"

#include "base/text.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

constexpr const char* kJournalName = ".tierscope-ladder.json";
constexpr std::string_view kLadderFormat = "tierscope-ladder";

} // namespace

LadderJournal::LadderJournal(std::filesystem::path folder)
    : m_folder(std::move(folder))
    , m_root{{"format", kLadderFormat},
             {"version", 1},
             {"files", nlohmann::json::object()},
             {"rungs", nlohmann::json::object()}}
{
    if (!nameIsTaken(m_folder / kJournalName))
        return;
    const nlohmann::json earlier = readVersionedFile(m_folder / kJournalName, kLadderFormat, 1, "ladder's journal");
    const JsonFields fields(m_folder / kJournalName);
    for (const char* key : {"files", "rungs"})
        m_root[key].update(fields.object(earlier, key));
}

bool LadderJournal::owns(const std::filesystem::path& file) const
{
    return m_root["files"].contains(printable(file.generic_string()));
}

void LadderJournal::claim(const std::vector<std::filesystem::path>& files)
{
    for (const std::filesystem::path& file : files)
        m_root["files"][printable(file.generic_string())] = true;
    save();
}

std::string LadderJournal::stampOf(const std::vector<FileSize>& files) const
{
    std::string stamp;
    for (const FileSize& file : files) {
        std::error_code ignored;
        stamp +=
            fmt::format("{} {} ", std::filesystem::file_size(m_folder / file.path, ignored),
                        std::filesystem::last_write_time(m_folder / file.path, ignored).time_since_epoch().count());
    }
    return stamp;
}

std::optional<Rung> LadderJournal::find(const std::string& name, uint64_t key) const
try {
    const nlohmann::json& entry = m_root.at("rungs").at(name);
    Rung rung{.name = name,
              .bytes = entry.at("bytes"),
              .bitsPerWeight = entry.at("bpw"),
              .loadLine = entry.at("load"),
              .damage = entry.at("damage").is_null() ? NAN : entry.at("damage").get<double>(),
              .metric = entry.at("metric"),
              .workload = entry.at("workload"),
              .headings = entry.at("headings"),
              .figures = entry.at("figures"),
              .scores = entry.at("scores").is_null() ? "" : entry.at("scores").dump(),
              .wasKept = true};
    for (const nlohmann::json& file : entry.at("files"))
        rung.files.push_back({file.at(0).get<std::string>(), file.at(1)});
    const bool holds =
        !rung.files.empty() && entry.at("key") == std::to_string(key) && entry.at("stamp") == stampOf(rung.files);
    return holds ? std::optional(rung) : std::nullopt;
} catch (const nlohmann::json::exception&) {
    return std::nullopt;
}

void LadderJournal::record(const Rung& rung, uint64_t key)
{
    nlohmann::json& entry = m_root["rungs"][rung.name] = {
        {"key", std::to_string(key)},
        {"stamp", stampOf(rung.files)},
        {"bytes", rung.bytes},
        {"bpw", rung.bitsPerWeight},
        {"load", rung.loadLine},
        {"damage", rung.damage},
        {"metric", rung.metric},
        {"workload", rung.workload},
        {"headings", rung.headings},
        {"figures", rung.figures},
        {"scores", rung.scores.empty() ? nlohmann::json() : nlohmann::json::parse(rung.scores)}};
    for (const auto& [path, bytes] : rung.files)
        entry["files"].push_back(nlohmann::json::array({path.generic_string(), bytes}));
    save();
}

void LadderJournal::save() const
{
    writeWholeFile(m_folder / kJournalName, jsonText(m_root));
}

} // namespace tierscope
