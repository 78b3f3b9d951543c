#include "support/files.h"

#include "platform/local_file.h"
#include "platform/system.h"

#include <cstdlib>
#include <random>

namespace tierscope::testing {
namespace {

struct ScratchRoot {
    std::filesystem::path path;

    ~ScratchRoot()
    {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }
} scratchRoot;

} // namespace

void leaveUsersFoldersAlone(const std::string& name)
{
    scratchRoot.path = std::filesystem::temp_directory_path() / (name + "-" + std::to_string(std::random_device()()));
    if (environmentValue("TIERSCOPE_FIXTURES").empty())
        setVariable("TIERSCOPE_FIXTURES", (cacheFolder().parent_path() / "tierscope-dev" / "fixtures").string());
    for (const char* variable :
         {"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"})
        setVariable(variable, scratchFolder().string());
}

void setVariable(const char* name, const std::string& value)
{
#ifdef _WIN32
    ::_wputenv(std::filesystem::path(name + ("=" + value)).c_str());
#else
    ::setenv(name, value.c_str(), 1);
#endif
}

std::filesystem::path fixture(const char* name)
{
    return std::filesystem::absolute(environmentValue("TIERSCOPE_FIXTURES")) / name;
}

std::filesystem::path scratchFolder()
{
    static int count = 0;
    auto folder = scratchRoot.path / std::to_string(++count);
    std::filesystem::create_directories(folder);
    return folder;
}

std::string contentsOf(const std::filesystem::path& path)
{
    return LocalFile(path).head(SIZE_MAX);
}

std::string failureOf(const std::function<void()>& call)
{
    try {
        call();
        return {};
    } catch (const std::exception& error) {
        return error.what();
    }
}

} // namespace tierscope::testing
