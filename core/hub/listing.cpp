#include "hub/listing.h"

#include "base/text.h"
#include "hub/client_settings.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope::hub {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostPageBytes = 32'000'000;
constexpr size_t kMostPages = 1000;
constexpr std::string_view kNotTheHub = "the server's answer is not the Hub's, as when a proxy asks you to sign in";

bool isHash(const std::string& text)
{
    static const RE2 pattern("[0-9a-f]{40,64}");
    return RE2::FullMatch(text, pattern);
}

bool staysInside(const std::string& path)
{
    static const RE2 strayStep(R"((^|/)\.{0,2}(/|$)|[\\\x00])");
    return !RE2::PartialMatch(path, strayStep) && !fs::path(path).has_root_path();
}

std::string textAt(const nlohmann::json& object, const char* key)
{
    const auto found = object.find(key);
    return found != object.end() && found->is_string() ? found->get<std::string>() : std::string();
}

Listing askHub(const Client& client, const Name& name, const std::string& revision)
{
    const fs::path subject = Name{name.repository, name.revision}.text();
    const std::string base = fmt::format("{}/api/models/{}", client.endpoint(), name.repository);
    const auto get = [&](const std::string& address) {
        return client.get({address, subject, kMostPageBytes}).response;
    };
    Listing listing{textAt(
        nlohmann::json::parse(get(base + "/revision/" + http::percentEncoded(revision)).body, nullptr, false), "sha")};
    if (!isHash(listing.commit))
        failOn(subject, kNotTheHub);
    std::string next = fmt::format("{}/tree/{}?recursive=true&expand=false", base, listing.commit);
    for (size_t pages = 0; pages < kMostPages; ++pages) {
        const http::Response page = get(next);
        addPage(page.body, subject, listing);
        if (!RE2::PartialMatch(page.header("link"), R"(<([^>]+)>\s*;\s*rel="?next)", &next))
            return listing;
        if (next.starts_with('/'))
            next.insert(0, http::originOf(client.endpoint()));
    }
    failOn(subject, fmt::format("its list of files goes on past the limit of {} pages", kMostPages));
}

/// huggingface_hub keeps a commit's whole list of files, if it was asked for a snapshot.
void readCachedTree(const fs::path& file, Listing& listing)
{
    const nlohmann::json tree = readJsonFile(file);
    const JsonFields fields(file);
    for (const auto& [path, entry] : fields.object(tree, "files").items()) {
        const std::string hash = textAt(entry, entry.contains("lfs_sha256") ? "lfs_sha256" : "blob_id");
        if (staysInside(path))
            listing.files[path] = {fields.get(entry, "size", 0).get<uint64_t>(), isHash(hash) ? hash : ""};
    }
}

/// Without that list, a tokenizer's settings count as not downloaded, unless the client has noted that there are none.
void expectTokenizerSettings(const fs::path& absent, Listing& listing)
{
    if ((listing.files.contains("tokenizer.json") || listing.files.contains("tokenizer.model"))
        && !nameIsTaken(absent / "tokenizer_config.json"))
        listing.files.try_emplace("tokenizer_config.json");
}

Listing readCachedCopy(const Name& name, const std::string& revision)
{
    const fs::path copy = cachedCopyOf(name.repository);
    const fs::path reference = copy / "refs" / revision;
    Listing listing{holdsAnything(reference) ? std::string(trimmed(LocalFile(reference).head(100))) : revision};
    const fs::path snapshot = copy / "snapshots" / listing.commit;
    std::error_code ignored;
    for (const auto& entry : fs::recursive_directory_iterator(snapshot, ignored)) {
        if (entry.is_regular_file(ignored) && isHash(listing.commit))
            listing.files[entry.path().lexically_relative(snapshot).generic_string()] = {entry.file_size(ignored)};
    }
    const fs::path tree = copy / "trees" / (listing.commit + ".json");
    if (!listing.files.empty() && holdsAnything(tree))
        readCachedTree(tree, listing);
    else
        expectTokenizerSettings(copy / ".no_exist" / listing.commit, listing);
    listing.notes.push_back(fmt::format(
        "The Hub was not asked, or gave no answer, so the Hugging Face cache's copy of commit {:.7} stands in.{}",
        listing.commit,
        holdsAnything(tree) ? "" : " It does not say which files it lacks, such as a chat template or a model card."));
    return listing;
}

} // namespace

void addPage(std::string_view json, const fs::path& subject, Listing& listing)
{
    const nlohmann::json page = nlohmann::json::parse(json, nullptr, false);
    if (!page.is_array())
        failOn(subject, kNotTheHub);
    for (const nlohmann::json& entry : page) {
        if (textAt(entry, "type") != "file")
            continue;
        const std::string path = textAt(entry, "path");
        const std::string hash =
            textAt(entry.contains("lfs") && entry["lfs"].is_object() ? entry["lfs"] : entry, "oid");
        if (!staysInside(path))
            failOn(subject, fmt::format("it lists the file \"{}\", which is outside the repository", path));
        if (!entry.contains("size") || !entry["size"].is_number_unsigned() || entry["size"] > uint64_t{1} << 56)
            failOn(subject, fmt::format("it lists the file {} with no possible size", path));
        // The Hub hides a gated model's hashes.
        listing.files[path] = {entry["size"].get<uint64_t>(), isHash(hash) ? hash : ""};
    }
    if (listing.files.size() > kMostListedFiles)
        failOn(subject, fmt::format("it has more files than the limit of {}", kMostListedFiles));
}

Listing listRepository(const Client& client, const Name& name)
{
    const std::string revision = name.revision.empty() ? "main" : name.revision;
    try {
        return askHub(client, name, revision);
    } catch (const Unreachable& error) {
        Listing cached = readCachedCopy(name, revision);
        if (cached.files.empty())
            throw;
        cached.whyCached = error;
        return cached;
    }
}

} // namespace tierscope::hub
