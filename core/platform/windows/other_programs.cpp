// Where llama.cpp and Ollama keep their files on this system.
#include "platform/llama_install.h"
#include "platform/model_stores.h"
#include "platform/system.h"

namespace tierscope {

std::vector<std::filesystem::path> llamaConfigFiles()
{
    std::vector<std::filesystem::path> files;
    for (const char* variable : {"PROGRAMDATA", "APPDATA"}) {
        if (const std::filesystem::path folder = environmentValue(variable); !folder.empty())
            files.push_back(folder / "llama.cpp" / "config.ini");
    }
    return files;
}

std::filesystem::path ollamaAppLog()
{
    return std::filesystem::path(environmentValue("LOCALAPPDATA")) / "Ollama" / "server.log";
}

// It runs as the user.
std::vector<std::filesystem::path> ollamaServiceStores()
{
    return {};
}

} // namespace tierscope
