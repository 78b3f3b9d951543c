#include "actions/find_model.h"

#include "base/text.h"
#include "checkpoint/adapter.h"
#include "checkpoint/safetensors.h"
#include "gguf/ollama/store.h"
#include "hub/repository.h"
#include "onnx/web/graph_names.h"
#include "planning/plan_file.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "platform/output_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::string_view kOllamaScheme = "ollama:";

bool isOllamaName(const fs::path& named)
{
    return lowerCase(named.string()).starts_with(kOllamaScheme) && !nameIsTaken(named);
}

bool isCheckpointJson(const fs::path& path)
{
    return path.filename() == "config.json" || path.filename() == checkpoint::kIndexName
        || path.filename() == checkpoint::kAdapterConfigName;
}

bool hasExtension(const fs::path& path, std::string_view extension)
{
    return equalsIgnoringCase(path.extension().string(), extension) && !path.filename().string().starts_with("._");
}

/// The same for all the shards of one model.
std::string firstShardOf(const fs::path& file)
{
    static const RE2 number(R"(-\d{5}(-of-\d{5,6}\.\w+)$)");
    std::string name = file.string();
    RE2::Replace(&name, number, R"(-00001\1)");
    return name;
}

Paths withoutLaterShards(const Paths& entries, std::string_view extension)
{
    Paths files;
    std::ranges::copy_if(entries, std::back_inserter(files), [&](const fs::path& path) {
        return hasExtension(path, extension) && firstShardOf(path) == path;
    });
    return files;
}

[[noreturn]] void offer(const FileTree& tree, const fs::path& folder, Paths models,
                        const std::function<fs::path(const fs::path&)>& nameOf)
{
    std::ranges::sort(models);
    std::vector<SeveralModels::Choice> choices;
    std::vector<std::string> labels;
    std::map<std::string, uint64_t> sizes;
    for (const fs::path& model : models) {
        for (const fs::path& file : sizes.contains(firstShardOf(model)) ? Paths() : tree.entriesOf(model.parent_path()))
            sizes[firstShardOf(file)] += tree.sizeOf(file).value_or(0);
        labels.push_back(printable(model.lexically_relative(folder).generic_string()));
        choices.push_back({labels.back(), nameOf(model), sizes[firstShardOf(model)]});
    }
    throw SeveralModels(fmt::format("{}: this {} holds several models ({}), so open one of them.",
                                    printable(folder.string()), isOnHub(folder) ? "repository" : "folder",
                                    listOf(labels)),
                        choices);
}

/// The safetensors file that a folder is opened by or, if they are not one set, all that there are.
Paths checkpointsIn(const std::shared_ptr<const FileTree>& tree, const fs::path& folder)
{
    checkpoint::Folder own(tree, folder);
    Paths files = checkpoint::checkpointsIn(own);
    for (fs::path& file : files)
        file = folder / file;
    return files;
}

/// Publishers keep each large quantisation in a folder of its own, and an importance matrix beside them.
Paths ggufFilesIn(const FileTree& tree, const fs::path& folder)
{
    Paths files = withoutLaterShards(tree.entriesOf(folder), ".gguf");
    if (!isOnHub(folder))
        return files;
    for (const fs::path& entry : tree.entriesOf(folder))
        std::ranges::copy(withoutLaterShards(tree.entriesOf(entry), ".gguf"), std::back_inserter(files));
    std::erase_if(files, [](const fs::path& file) {
        return RE2::PartialMatch(file.filename().string(), R"(^imatrix|[.-]imatrix\.gguf$)")
            && !RE2::PartialMatch(file.filename().string(), R"((?i)Q\d)");
    });
    return files;
}

void findInFolder(FoundModel& found, const std::function<fs::path(const fs::path&)>& nameOf)
{
    const FileTree& tree = *found.tree;
    const fs::path& folder = found.place;
    const auto [graphs, isOneModel] = onnx::graphsInFolder(tree, folder);
    const Paths others = graphs.empty() ? ggufFilesIn(tree, folder) : graphs;
    const bool isOne = graphs.empty() ? others.size() == 1 : isOneModel;
    // On the Hub, a model's own weights come before the conversions beside them.
    const Paths checkpoints = isOne && !isOnHub(folder) ? Paths() : checkpointsIn(found.tree, folder);
    if (checkpoints.size() == 1 || isOne) {
        found.files = checkpoints.size() == 1 ? checkpoints : others;
        return;
    }
    if (!others.empty() || !checkpoints.empty())
        offer(tree, folder, others.empty() ? checkpoints : others, nameOf);
    const bool holdsPickles = std::ranges::any_of(tree.entriesOf(folder), [](const fs::path& path) {
        return hasExtension(path, ".bin") || hasExtension(path, ".pt") || hasExtension(path, ".pth");
    });
    failOn(folder,
           fmt::format("this folder holds no .safetensors, .onnx or .gguf file{}",
                       holdsPickles ? ", and its pickle files are never loaded" : ""));
}

FoundModel findIn(std::shared_ptr<const FileTree> tree, fs::path place,
                  const std::function<fs::path(const fs::path&)>& nameOf)
{
    if (isCheckpointJson(place) && tree->isFile(place)) {
        const fs::path folder = place.has_parent_path() ? place.parent_path() : ".";
        const fs::path adapter = folder / checkpoint::kAdapterWeightsName;
        const Paths checkpoints = place.filename() == checkpoint::kAdapterConfigName && tree->isFile(adapter)
            ? Paths{adapter}
            : checkpointsIn(tree, folder);
        place = checkpoints.size() == 1 ? checkpoints.front() : folder;
    }
    FoundModel found{std::move(tree), place, nameOf(place), {place}};
    if (found.tree->isFolder(place))
        findInFolder(found, nameOf);
    return found;
}

FoundModel findOnHub(const hub::Name& name)
{
    const auto repository = std::make_shared<hub::Repository>(name);
    const auto nameOf = [&](const fs::path& location) { return fs::path(repository->pinned(location)); };
    fs::path place = repository->locationOf(name.path);
    if (!name.tag.empty()) {
        Paths files = ggufFilesIn(*repository, place);
        const RE2 tagged(fmt::format(R"((?i)(^|[-._]){}(-00001-of-\d+)?\.gguf$)", RE2::QuoteMeta(name.tag)));
        std::erase_if(files, [&](const fs::path& file) {
            return !RE2::PartialMatch(file.filename().string(), tagged) || contains(file.filename().string(), "mmproj");
        });
        if (files.empty())
            failOn(place, fmt::format("the repository has no GGUF file for {}", name.tag));
        if (files.size() > 1)
            offer(*repository, place, files, nameOf);
        place = files.front();
    }
    return findIn(repository, place, nameOf);
}

} // namespace

bool isRemoteName(const fs::path& named)
{
    return hub::looksRemote(named.string()) && !nameIsTaken(named);
}

FoundModel findModel(const fs::path& named)
{
    if (isRemoteName(named))
        return findOnHub(hub::parseName(named.string()));
    fs::path path = isOllamaName(named) ? gguf::ollamaManifestOf(named.string().substr(kOllamaScheme.size())) : named;
    // A folder here may be called so too.
    if (isOnHub(path))
        path = "." / path;
    return findIn(std::make_shared<LocalTree>(), path, std::identity());
}

FoundModel findBaseOf(const FoundModel& adapter, const std::string& name, const std::string& revision)
{
    const fs::path folder = adapter.files.front().parent_path();
    const auto within = [](const std::shared_ptr<const FileTree>& tree, const fs::path& place) {
        const Paths files = tree->isFile(place / "config.json") ? checkpointsIn(tree, place) : Paths();
        const bool isBase = files.size() == 1 && files.front().filename() != checkpoint::kAdapterWeightsName;
        return isBase ? std::optional(FoundModel{tree, place, place, files}) : std::nullopt;
    };
    // The name is as it was typed for training, perhaps elsewhere. One from the Hub has no say over this machine's
    // files.
    Paths places{folder};
    if (!isOnHub(folder) && !name.empty())
        places = {folder, name, folder / ".." / name, folder / ".." / (fs::path(name) / "").parent_path().filename()};
    for (const fs::path& place : places) {
        if (auto found = within(adapter.tree, place))
            return *found;
    }
    const fs::path config = folder / checkpoint::kAdapterConfigName;
    constexpr std::string_view advice =
        R"(set "base_model_name_or_path" to the base model's folder of safetensors, or to its name on the Hub)";
    if (!RE2::FullMatch(name, R"(\w[\w.-]*/\w[\w.-]*)"))
        failOn(config,
               name.empty() ? fmt::format("this adapter names no base model to be merged into, so {}", advice)
                            : fmt::format(R"(this adapter's base model "{}" is not to be found, so {})", name, advice));
    try {
        const hub::Name base = hub::parseName(fmt::format("hf:{}{}{}", name, revision.empty() ? "" : "@", revision));
        const auto repository = std::make_shared<hub::Repository>(base);
        if (auto found = within(repository, repository->locationOf(base.path)))
            return *found;
    } catch (const Error& error) {
        throw Error(fmt::format(
            "{} {}", faultOf(config, fmt::format("this adapter's base model cannot be opened, so {}", advice)),
            error.what()));
    }
    failOn(config, fmt::format("this adapter's base model {} has no safetensors, so {}", name, advice));
}

bool describesModel(const fs::path& path)
{
    return isRemoteName(path) || isOllamaName(path)
        || (LocalTree().isFile(path) && (isCheckpointJson(path) || gguf::looksLikeManifest(LocalFile(path).head(256))));
}

fs::path atRevisionOfPlan(const fs::path& named, const fs::path& plan)
{
    const fs::path planned = plan.empty() || !isRemoteName(named) ? fs::path() : readPlanFile(plan).model;
    if (!isOnHub(planned))
        return named;
    hub::Name name = hub::parseName(named.string());
    const hub::Name own = hub::parseName(planned.string());
    if (!name.revision.empty() || !name.tag.empty() || !equalsIgnoringCase(name.repository, own.repository))
        return named;
    name.revision = own.revision;
    return name.text();
}

std::vector<std::string> installedModels()
{
    std::vector<std::string> names;
    for (const gguf::OllamaModel& model : gguf::installedOllamaModels())
        names.push_back(std::string(kOllamaScheme) + model.name);
    return names;
}

} // namespace tierscope
