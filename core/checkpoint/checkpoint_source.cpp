#include "checkpoint/checkpoint_source.h"

#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/adapter.h"
#include "checkpoint/conversion.h"
#include "checkpoint/quantised.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/tensor_map.h"
#include "checkpoint/tokenizer_files.h"
#include "model/laid_out_file.h"
#include "platform/model_stores.h"

#include <fmt/format.h>

#include <set>

namespace tierscope::checkpoint {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kByteType = 24;

/// A copy in the Hugging Face cache is in a folder that is named after its revision.
fs::path defaultOutputPathOf(const fs::path& file)
{
    const fs::path folder = fs::absolute(file).lexically_normal().parent_path();
    const std::string name = file.filename().string();
    if (name != "model.safetensors" && name != kAdapterWeightsName && !globMatches("model*-of-*", name))
        return outsideStores(fs::path(file).replace_extension(".gguf"));
    if (const std::string repository = repositoryOf(file); !repository.empty())
        return fs::current_path() / (repository + ".gguf");
    return folder.parent_path() / (folder.filename().string() + ".gguf");
}

/// In the order of their layers. An array that GGUF has no type for goes in as bytes.
std::vector<const Arrays::value_type*> addTensors(const Arrays& tensors, gguf::Container& file)
{
    std::multimap<std::string, const Arrays::value_type*> sorted;
    for (const auto& entry : tensors)
        sorted.emplace((entry.first.starts_with("token_") ? "a" : "b") + naturalSortKey(entry.first), &entry);
    std::vector<const Arrays::value_type*> order;
    const Array* largest = nullptr;
    for (const auto& [key, entry] : sorted) {
        const auto& [name, array] = *order.emplace_back(entry);
        if (!array.hasGgufType()) {
            file.addTensor(name, {array.bytes.size}, kByteType, array.bytes);
            continue;
        }
        const Shape dimensions = array.shape.empty() ? Shape{1} : Shape(array.shape.rbegin(), array.shape.rend());
        file.addTensor(name, dimensions, ggufFormat().tierNamed(array.type).typeId, array.bytes);
        largest = largest && largest->items() >= array.items() ? largest : &array;
    }
    file.addInteger("general.file_type", largest ? ggufFormat().tierNamed(largest->type).fileTypeId : 0);
    file.addInteger("general.quantization_version", 2);
    return order;
}

/// A checkpoint as it is opened, with the base model if it is an adapter.
class Reader {
public:
    explicit Reader(const Place& place)
        : m_folder(place.tree, place.file->location().parent_path())
        , m_shards(readShards(place.file, m_folder))
        , m_isAdapter(place.file->location().filename() == kAdapterWeightsName && m_folder.holds(kAdapterConfigName))
    {
    }

    Conversion convertOrList(const BaseFinder& findBase)
    try {
        return m_isAdapter ? convertAdapter(findBase) : convertWhole();
    } catch (const ReadError&) {
        throw;
    } catch (const Error& error) {
        // llama.cpp's converter merges nothing.
        refusal.emplace(error.what(), m_isAdapter ? Remedy::None : error.remedy());
        Conversion listed;
        listed.model.tensors = m_shards.arrays;

        return listed;
    }

    /// The weights come first, and none is repeated.
    std::vector<InputFilePtr> files() const
    {
        std::vector<InputFilePtr> all;
        std::set<fs::path> seen;
        for (const std::vector<InputFilePtr>* list :
             {&m_shards.files, &m_baseFiles, &m_folder.found(), &m_baseFolder.found()})
            std::ranges::copy_if(*list, std::back_inserter(all), [&](const InputFilePtr& file) {
                return seen.insert(file->location().lexically_normal()).second;
            });
        return all;
    }

    std::vector<std::string> notes;
    std::optional<Error> refusal;

private:
    Arrays decoded(Arrays& arrays, const nlohmann::json& config, const Folder& folder)
    {
        // MLX has the first of these, and since a later release the second too.
        const nlohmann::json& settings =
            memberOf(config, memberOf(config, "quantization").is_object() ? "quantization" : "quantization_config");
        append(notes, decodeQuantised(arrays, settings));
        checkQuantisationMethod(settings, folder.location() / "config.json");
        return withPlainNames(arrays);
    }

    Conversion convertWhole()
    {
        const nlohmann::json config = m_folder.json("config.json");
        if (m_folder.holds(kAdapterConfigName))
            notes.push_back(
                fmt::format("The adapter in this folder is not applied, since the weights beside it may have it "
                            "merged already. To merge it, open {}.",
                            kAdapterConfigName));
        return convert({decoded(m_shards.arrays, config, m_folder), config, m_folder, m_folder, m_folder});
    }

    Conversion convertAdapter(const BaseFinder& findBase)
    {
        const fs::path path = m_folder.location() / kAdapterConfigName;
        const nlohmann::json settings = m_folder.json(kAdapterConfigName);
        checkAdapterKind(settings, path);
        const std::string name = textOf(settings, "base_model_name_or_path");
        const Place place = findBase(name, textOf(settings, "revision"));
        m_baseFolder = Folder(place.tree, place.file->location().parent_path());
        Shards base = readShards(place.file, m_baseFolder);
        m_baseFiles = base.files;
        nlohmann::json config = m_baseFolder.json("config.json");
        Arrays arrays = decoded(base.arrays, config, m_baseFolder);
        mergeAdapter(withPlainNames(m_shards.arrays), Config(settings, {{"lora_alpha", 8}}, path), arrays, config);
        Conversion conversion = convert(
            {std::move(arrays), config, m_baseFolder, holdsTokenizer(m_folder) ? m_folder : m_baseFolder, m_folder});
        notes.push_back(
            fmt::format("This is a LoRA adapter, merged into {}.", printable(m_baseFolder.location().string())));
        return conversion;
    }

    Folder m_folder;
    Shards m_shards;
    bool m_isAdapter;
    Folder m_baseFolder{nullptr, {}};
    std::vector<InputFilePtr> m_baseFiles;
};

/// The GGUF reader saw only the converted file.
void traceToSource(const Array& array, const std::vector<InputFilePtr>& files, Tensor& tensor)
{
    tensor.file = array.file ? static_cast<size_t>(std::ranges::find(files, array.file) - files.begin()) : 0;
    tensor.storage.columns = array.byColumns;
    tensor.fileOffset = array.fileOffset;
    if (array.hasGgufType())
        return;
    tensor.type = printable(array.type);
    tensor.shape = array.shape;
    tensor.extents = {array.rows(), array.columns()};
    tensor.whyFixed = fmt::format("it is stored as {}, which is not decoded", tensor.type);
}

} // namespace

std::unique_ptr<gguf::GgufSource> readSource(const Place& place, const fs::path& path, const BaseFinder& findBase)
{
    Reader reader(place);
    Conversion conversion = reader.convertOrList(findBase);
    const fs::path defaultOutputPath = defaultOutputPathOf(place.file->location());
    conversion.model.keys.addText("general.type", "model");
    std::vector<const Arrays::value_type*> order;
    const auto layOut = [&](ConvertedFile& file) {
        file.keys.addText("general.name", printable(defaultOutputPath.stem().string()));
        std::ranges::copy(addTensors(file.tensors, file.keys), std::back_inserter(order));
        return laidOutFile(file.keys.layOut(place.file->location()));
    };
    const InputFilePtr converted = layOut(conversion.model);
    const InputFilePtr projector = conversion.projector ? layOut(*conversion.projector) : nullptr;

    const auto amend = [&](Source::Contents& contents, gguf::Description& description) {
        description.use = reader.refusal ? gguf::Use::Text : description.use;
        description.whyNoProjector = conversion.whyNoProjector;
        contents.files = reader.files();
        contents.defaultOutputPath = defaultOutputPath;
        contents.converted = converted;
        contents.whyNotConverted = reader.refusal;
        contents.notes = reader.notes;
        append(contents.notes, conversion.notes);
        for (size_t index = 0; index < order.size(); ++index)
            traceToSource(order[index]->second, contents.files, contents.tensors.at(index));
    };
    return gguf::readSource(converted, path, amend, projector);
}

} // namespace tierscope::checkpoint
