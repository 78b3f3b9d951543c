// Where llama.cpp and Ollama keep their files on this system, and how llama.cpp is installed.
#include "platform/console.h"
#include "platform/llama_install.h"
#include "platform/model_stores.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {

std::string llamaInstallLine()
{
    if (findOnPath("brew"))
        return "brew install llama.cpp";
    if (findOnPath("dnf"))
        return "sudo dnf install llama-cpp llama-cpp-devel";
    return fmt::format(
        "git clone --depth 1 https://github.com/ggml-org/llama.cpp && cmake -S llama.cpp -B llama.cpp/build "
        "-DCMAKE_INSTALL_PREFIX={} -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_RPATH={} && cmake --build "
        "llama.cpp/build -j {} --target install",
        shellQuoted(ownLlamaFolder().string()), shellQuoted((ownLlamaFolder() / "lib").string()), availableThreads());
}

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
