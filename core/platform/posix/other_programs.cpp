// Where llama.cpp and Ollama keep their files on this system.
#include "platform/llama_install.h"
#include "platform/model_stores.h"
#include "platform/system.h"

namespace tierscope {

std::vector<std::filesystem::path> llamaConfigFiles()
{
    const std::filesystem::path chosen = environmentValue("XDG_CONFIG_HOME");
    return {"/etc/llama.cpp/config.ini", (chosen.empty() ? homeFolder() / ".config" : chosen) / "llama.cpp/config.ini"};
}

std::filesystem::path ollamaAppLog()
{
    return homeFolder() / ".ollama" / "logs" / "server.log";
}

// As its own script and as distributions install it.
std::vector<std::filesystem::path> ollamaServiceStores()
{
    return {"/usr/share/ollama/.ollama/models", "/var/lib/ollama"};
}

} // namespace tierscope
