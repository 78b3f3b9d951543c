// Where llama.cpp and Ollama keep their files on this system, and how llama.cpp is installed.
#include "platform/console.h"
#include "platform/llama_install.h"
#include "platform/model_stores.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {

// winget's build has no headers.
std::string llamaInstallLine()
{
    return fmt::format(
        "git clone --depth 1 https://github.com/ggml-org/llama.cpp; cmake -S llama.cpp -B llama.cpp/build "
        "--install-prefix {}; cmake --build llama.cpp/build --config Release -j {} --target install",
        shellQuoted(ownLlamaFolder().string()), availableThreads());
}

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
