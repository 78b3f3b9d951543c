#include "eval/sensitivity/run_journal.h"

#include "base/error.h"
#include "base/hash.h"
#include "platform/local_file.h"
#include "platform/native_file.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

constexpr std::string_view kJournalFormat = "tierscope-unfinished-measurement";

std::string shortKey(std::string_view text)
{
    return fmt::format("{:016x}", hashText(text));
}

} // namespace

RunJournal::RunJournal(std::filesystem::path path, std::string_view key)
    : m_path(std::move(path))
    , m_key(shortKey(key))
{
    checkWritable(m_path);
    if (holdsAnything(m_path)) {
        if (LocalFile(m_path).head(100).find(kJournalFormat) == std::string::npos)
            failOn(m_path, "this file is in the way of the measurement's progress file");
        const auto root = nlohmann::json::parse(readTextFile(m_path), nullptr, false);
        if (root.contains("runs") && root.value("key", nlohmann::json()) == m_key) {
            for (const auto& [run, damage] : root["runs"].items()) {
                if (damage.is_number())
                    m_damages[run] = damage;
            }
        }
    }
}

std::optional<double> RunJournal::find(std::string_view run) const
{
    const auto found = m_damages.find(shortKey(run));
    return found == m_damages.end() ? std::nullopt : std::optional(found->second);
}

void RunJournal::record(std::string_view run, double damage)
{
    m_damages[shortKey(run)] = damage;
    const std::string text = jsonText({{"format", kJournalFormat}, {"key", m_key}, {"runs", m_damages}});
    OutputFile file(m_path, text.size(), std::filesystem::path(m_path).replace_extension());
    file.write(0, text.data(), text.size());
    file.commit();
}

void RunJournal::discard() const
{
    std::error_code ignored;
    std::filesystem::remove(destinationOf(m_path), ignored);
}

} // namespace tierscope
