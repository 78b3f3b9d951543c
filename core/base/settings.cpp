#include "base/settings.h"

#include "base/json_file.h"
#include "base/output_file.h"
#include "base/platform.h"

namespace tierscope {
namespace {

std::filesystem::path settingsPath()
{
    return settingsFolder() / "settings.json";
}

nlohmann::json readSettings()
{
    const nlohmann::json settings = nameIsTaken(settingsPath()) ? readJsonFile(settingsPath()) : nlohmann::json();
    return settings.is_object() ? settings : nlohmann::json::object();
}

} // namespace

std::string readSetting(const char* key)
{
    const nlohmann::json value = readSettings()[key];
    return value.is_string() ? value.get<std::string>() : "";
}

void writeSetting(const char* key, const std::string& value)
{
    nlohmann::json settings = readSettings();
    settings[key] = value;
    std::filesystem::create_directories(settingsFolder());
    writeWholeFile(settingsPath(), jsonText(settings));
}

} // namespace tierscope
