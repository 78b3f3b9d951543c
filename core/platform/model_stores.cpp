#include "platform/model_stores.h"

#include "base/text.h"
#include "platform/local_file.h"
#include "platform/native_file.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include <re2/re2.h>

namespace tierscope {
namespace {

/// The store's own folder, which has "blobs" beside "snapshots" or "manifests". Empty if the name is in none of those.
std::filesystem::path storeAbove(const std::filesystem::path& path, const char* index)
{
    std::error_code ignored;
    auto folder = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored).parent_path(), ignored);
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
        if ((folder.filename() == "blobs" || folder.filename() == index)
            && std::filesystem::is_directory(folder.parent_path() / "blobs", ignored)
            && std::filesystem::is_directory(folder.parent_path() / index, ignored))
            return folder.parent_path();
    }
    return {};
}

/// Large files lie in CACHE/blobs/xx/HASH, for all repositories.
bool isSharedBlob(const std::filesystem::path& path)
{
    static const RE2 place(R"(/blobs/[0-9a-f]{2}/[0-9a-f]{40,64}$)");
    std::error_code ignored;
    const auto folder =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored).parent_path(), ignored);
    return RE2::PartialMatch((folder / path.filename()).generic_string(), place);
}

} // namespace

std::string_view storeHolding(const std::filesystem::path& path)
{
    if (isOnHub(path))
        return "a Hub repository";
    if (!storeAbove(path, "snapshots").empty() || isSharedBlob(path))
        return "the Hugging Face cache";
    return storeAbove(path, "manifests").empty() ? "" : "Ollama's store";
}

std::filesystem::path outsideStores(const std::filesystem::path& path)
{
    std::error_code ignored;
    return storeHolding(path).empty() ? path : std::filesystem::current_path(ignored) / path.filename();
}

std::string repositoryOf(const std::filesystem::path& file)
{
    if (isOnHub(file)) {
        const std::vector<std::filesystem::path> steps(file.begin(), file.end());
        return steps.size() > 2 ? steps[1].string() : steps[0].string().substr(3);
    }
    const std::string name = storeAbove(file, "snapshots").filename().string();
    return name.starts_with("models--") ? name.substr(name.rfind("--") + 2) : "";
}

std::vector<std::filesystem::path> ollamaStores()
{
    if (const std::string chosen = environmentValue("OLLAMA_MODELS"); !chosen.empty())
        return {chosen};
    std::vector<std::filesystem::path> stores = ollamaServiceStores();
    stores.insert(stores.begin(), homeFolder() / ".ollama" / "models");
    // The desktop app keeps its choice in a database, and its server logs it at each start.
    static const RE2 logged(R"(OLLAMA_MODELS:(.+?) [A-Z_]+:)", RE2::Latin1);
    if (std::string folder; holdsAnything(ollamaAppLog())
        && RE2::PartialMatch(LocalFile(ollamaAppLog()).head(1 << 16), logged, &folder) && canBePath(folder))
        stores.insert(stores.begin(), replaced(folder, R"(\\)", R"(\)"));
    return stores;
}

} // namespace tierscope
