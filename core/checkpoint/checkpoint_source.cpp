#include "checkpoint/checkpoint_source.h"

#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/conversion.h"
#include "checkpoint/quantised.h"
#include "checkpoint/safetensors.h"
#include "model/laid_out_file.h"
#include "platform/console.h"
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
    if (name != "model.safetensors" && !globMatches("model*-of-*", name))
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
        if (!array.isPlainFloats()) {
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

/// Without repeats.
std::vector<InputFilePtr> filesOf(const Shards& shards, const Folder& folder)
{
    std::vector<InputFilePtr> files;
    std::set<fs::path> seen;
    for (const std::vector<InputFilePtr>* list : {&shards.files, &folder.found()})
        std::ranges::copy_if(*list, std::back_inserter(files), [&](const InputFilePtr& file) {
            return seen.insert(file->location().lexically_normal()).second;
        });
    return files;
}

} // namespace

std::unique_ptr<gguf::GgufSource> readSource(const InputFilePtr& file, const fs::path& path)
{
    Folder folder(file);
    Shards shards = readShards(file, folder);
    const fs::path defaultOutputPath = defaultOutputPathOf(file->location());
    std::vector<std::string> notes;
    std::string refusal;
    Conversion conversion;
    try {
        const nlohmann::json config = folder.json("config.json");
        notes = decodeQuantised(shards.arrays, memberOf(config, "quantization_config"));
        conversion = convert(shards.arrays, config, folder);
    } catch (const ReadError&) {
        throw;
    } catch (const Error& error) {
        conversion.tensors = shards.arrays;
        conversion.notes.push_back(
            fmt::format("This model can be inspected, and not exported or run. {}", error.what()));
        const std::string place = isOnHub(file->location())
            ? "--remote " + shellQuoted(folder.location().generic_string().substr(3))
            : shellQuoted(fs::absolute(file->location()).parent_path().lexically_normal().string());
        refusal =
            fmt::format("{} So run python convert_hf_to_gguf.py --outfile {} {} from llama.cpp, and open the result.",
                        error.what(), printable(shellQuoted(defaultOutputPath.string())), printable(place));
    }
    conversion.file.addText("general.type", "model");
    conversion.file.addText("general.name", printable(defaultOutputPath.stem().string()));
    const auto order = addTensors(conversion.tensors, conversion.file);
    const InputFilePtr converted = laidOutFile(conversion.file.layOut(file->location()));

    return gguf::readSource(converted, path, [&](Source::Contents& contents, gguf::Description& description) {
        description.use = refusal.empty() ? description.use : gguf::Use::Text;
        contents.files = filesOf(shards, folder);
        contents.defaultOutputPath = defaultOutputPath;
        contents.converted = converted;
        contents.whyNotConverted = refusal;
        contents.notes = notes;
        append(contents.notes, conversion.notes);
        for (size_t index = 0; index < order.size(); ++index) {
            Tensor& tensor = contents.tensors.at(index);
            const Array& array = order[index]->second;
            tensor.file = array.file
                ? static_cast<size_t>(std::ranges::find(shards.files, array.file) - shards.files.begin())
                : 0;
            tensor.storage.columns = array.byColumns;
            tensor.fileOffset = array.fileOffset;
            if (array.isPlainFloats())
                continue;
            tensor.type = printable(array.type);
            tensor.shape = array.shape;
            tensor.extents = {array.rows(), array.columns()};
            tensor.whyFixed = fmt::format("it is stored as {}, which is not decoded", tensor.type);
        }
    });
}

} // namespace tierscope::checkpoint
