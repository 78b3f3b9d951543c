#include "storage/settings.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/llama_install.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

nlohmann::json readSettings()
{
    const bool isThere = nameIsTaken(settingsPath()) && LocalFile(settingsPath()).size() > 0;
    const std::string text = isThere ? readTextFile(settingsPath()) : "";
    if (trimmed(text).empty())
        return nlohmann::json::object();
    nlohmann::json settings = parseJson(text, settingsPath());
    if (!settings.is_object() && !settings.is_null())
        failOn(settingsPath(), fmt::format("the settings must be a JSON object, not {}", settings.type_name()));
    return settings;
}

} // namespace

std::filesystem::path settingsPath()
{
    return settingsFolder() / "settings.json";
}

std::string readSetting(const char* key)
{
    const nlohmann::json value = readSettings()[key];
    if (!value.is_string() && !value.is_null())
        failOn(settingsPath(), fmt::format("\"{}\" must be a string, not {}", key, value.type_name()));
    return value.is_null() ? "" : withHomeExpanded(value.get<std::string>());
}

std::filesystem::path readLlamaFolder()
{
    std::filesystem::path chosen = readSetting(kLlamaCppSetting);
    if (!LocalTree().isFile(chosen))
        return chosen;
    return findLlamaIn(chosen.parent_path(), "llama-perplexity") ? chosen.parent_path() : "";
}

void writeSetting(const char* key, const std::string& value)
{
    nlohmann::json settings = readSettings();
    settings[key] = value;
    std::filesystem::create_directories(settingsFolder());
    writeWholeFile(settingsPath(), jsonText(settings));
}

} // namespace tierscope
