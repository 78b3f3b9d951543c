#include "gguf/read/gguf_source.h"

#include "base/bytes.h"
#include "base/text.h"
#include "gguf/read/load_line.h"
#include "gguf/read/tensor_rules.h"
#include "gguf/write/sample.h"
#include "tiers/codecs/block_codec.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <unordered_map>

namespace tierscope::gguf {
namespace {

constexpr uint32_t kFp8Type = 43;

struct TypeInfo {
    std::string name;
    BlockSize block;
    /// Null if it cannot be decoded.
    CodecPtr codec;
};

std::optional<TypeInfo> infoOf(uint32_t type)
{
    if (const Tier* tier = ggufFormat().tierOfType(type)) {
        const size_t weights = tier->codec()->traits().columnMultiple;
        return TypeInfo{type == 40 ? "NVFP4" : std::string(tier->name),
                        {weights, tier->codec()->rowBytes(weights)[0]},
                        tier->codec()};
    }
    static const std::map<uint32_t, TypeInfo> others{
        {9, {"Q8_1", {32, 36}}}, {15, {"Q8_K", {256, 292}}}, {24, {"I8", {1, 1}}},  {25, {"I16", {1, 2}}},
        {26, {"I32", {1, 4}}},   {27, {"I64", {1, 8}}},      {28, {"F64", {1, 8}}},
    };
    const auto found = others.find(type);
    return found == others.end() ? std::nullopt : std::optional(found->second);
}

/// What the whole file says of how its tensors are to be read.
struct FileTraits {
    std::string architecture;
    Use use = Use::Text;
    std::set<uint32_t> foreignTypes;
};

/// Why llama.cpp needs this tensor as it is, or nothing.
std::string whyProtected(std::string_view name, const Tensor& tensor, const FileTraits& file)
{
    if (tensor.extents.rows < 2)
        return "llama.cpp needs one-dimensional tensors as floats";
    // An adapter's two matrices go by the weight that they are added to.
    if (file.use == Use::Adapter && (name.ends_with(".lora_a") || name.ends_with(".lora_b")))
        name = name.substr(0, name.rfind('.'));
    if (!name.ends_with("weight"))
        return "llama.cpp quantises only tensors named as weights";
    return isNeverConverted(file.architecture, name) ? "llama.cpp keeps this kind of tensor as floats" : "";
}

/// Whether the tensor's space is that of equal rows and their padding, as a download that broke off seldom is.
bool holdsWholeRows(const Header& header, const TensorRecord& record, uint64_t weights)
{
    const uint64_t rows = weights / record.dimensions[0];
    const uint64_t filled = record.space.size / rows * rows;
    return filled > 0 && (filled == record.space.size || roundUp(filled, header.alignment) == record.space.size);
}

/// Forks reuse the newer type ids for other layouts. One tensor that does not take the space that its type should shows
/// that the id means something else here, even for small tensors whose padding hides the difference.
std::set<uint32_t> foreignTypes(const std::vector<Header>& shards)
{
    constexpr uint32_t firstContested = 39;
    std::set<uint32_t> foreign;
    std::set<uint32_t> confirmed;
    std::set<uint32_t> doubtful;
    for (const Header& header : shards) {
        for (const TensorRecord& record : header.tensors) {
            const auto info = record.type >= firstContested ? infoOf(record.type) : std::nullopt;
            const uint64_t weights = checkedProduct(record.dimensions).value_or(0);
            if (!info || weights == 0)
                continue;
            const uint64_t size = weights / info->block.weights * info->block.bytes;
            const bool hasBlocks = !record.dimensions.empty() && record.dimensions[0] % info->block.weights == 0;
            const bool isLast = record.space.offset + record.space.size == header.file->size();
            if (hasBlocks && isLast && size > record.space.size) {
                // It may be short because the download is. But most forks' layouts are smaller than a byte a weight.
                if (record.type == kFp8Type && holdsWholeRows(header, record, weights))
                    doubtful.insert(record.type);
            } else {
                const bool fits = hasBlocks && size <= record.space.size
                    && roundUp(size, header.alignment) == roundUp(record.space.size, header.alignment);
                (fits ? confirmed : foreign).insert(record.type);
            }
        }
    }
    std::ranges::set_difference(doubtful, confirmed, std::inserter(foreign, foreign.end()));
    return foreign;
}

uint64_t storedSize(const Header& header, const TensorRecord& record, const Tensor& tensor, const TypeInfo& info)
{
    if (tensor.extents.columns % info.block.weights != 0)
        failOn(header.file->location(),
               fmt::format("tensor {} has rows of {}, which {} cannot hold in blocks of {}", record.name,
                           tensor.extents.columns, info.name, info.block.weights));
    const uint64_t size = tensor.weights() / info.block.weights * info.block.bytes;
    if (size > record.space.size && record.space.offset + record.space.size == header.file->size())
        failAsTruncated(header, record.name);
    if (size > record.space.size)
        failOn(header.file->location(),
               fmt::format("tensor {} needs {} bytes, and the next tensor starts after {}", record.name, size,
                           record.space.size));
    return size;
}

Tensor tensorOf(const Header& header, const TensorRecord& record, const FileTraits& file)
{
    Tensor tensor;
    tensor.name = record.name;
    tensor.shape.assign(record.dimensions.rbegin(), record.dimensions.rend());
    const auto weights = checkedProduct(tensor.shape);
    if (!weights)
        failOn(header.file->location(),
               fmt::format("tensor {} has the impossible shape {}", record.name, formatShape(tensor.shape)));
    const size_t columns = record.dimensions.empty() ? 1 : record.dimensions[0];
    tensor.extents = {*weights == 0 ? 0 : *weights / columns, columns};
    if (*weights > 0 && record.dimensions.size() == 3 && record.dimensions[1] > 1)
        tensor.experts = record.dimensions[2];

    const auto info = file.foreignTypes.contains(record.type) ? std::nullopt : infoOf(record.type);
    tensor.bytes = *weights == 0 ? 0 : record.space.size;
    if (info)
        tensor.bytes = storedSize(header, record, tensor, *info);
    tensor.storage.bytes = {record.space.source, record.space.offset, tensor.bytes};
    tensor.type = info ? info->name : fmt::format("type {}", record.type);
    tensor.tier = info ? ggufFormat().tierOfType(record.type) : nullptr;
    if (!info || !info->codec) {
        tensor.whyFixed = fmt::format("it is stored as {}, which is copied as it is", tensor.type);
    } else {
        tensor.storage.codec = info->codec;
        tensor.whyFixed = *weights == 0 ? "it is empty" : whyProtected(record.name, tensor, file);
    }
    return tensor;
}

/// Makes the scales of each NVFP4 or F8_E4M3 tensor a part of it, and takes those out of the list. They suit that type
/// only, and some builds of llama.cpp refuse a file that has them beside another.
void absorbScales(std::vector<Tensor>& tensors, std::vector<StoredTensor>& stored)
{
    std::unordered_map<std::string, size_t> byName;
    for (size_t index = 0; index < tensors.size(); ++index)
        byName.emplace(tensors[index].name, index);
    std::vector<bool> absorbed(tensors.size());
    for (size_t index = 0; index < tensors.size(); ++index) {
        Tensor& tensor = tensors[index];
        if (!tensor.name.ends_with(".weight"))
            continue;
        const bool twoLevel =
            tensor.storage.codec && tensor.storage.codec->traits().tensorScale == Codec::TensorScale::Stored;
        const auto absorb = [&](size_t part) {
            const Tensor& scale = tensors[part];
            if (!twoLevel || scale.type != "F32" || (scale.weights() != 1 && scale.weights() != tensor.experts))
                return false;
            tensor.bytes += scale.bytes;
            stored[index].ownScales.emplace_back(stored[part].record).space = scale.storage.bytes;
            absorbed[part] = true;
            return true;
        };
        if (const auto found = byName.find(scaleNameOf(tensor.name)); found != byName.end()) {
            if (absorb(found->second)) {
                const Tensor& scale = tensors[found->second];
                std::vector<float>& scales = tensor.storage.scales;
                scales.resize(scale.weights());
                scale.storage.bytes.read(0, scale.bytes, scales.data());
                scales.resize(tensor.experts, float{scales.front()});
            } else {
                stored[index].scaleNameIsTaken = true;
            }
        }
        const std::string stem = tensor.name.substr(0, tensor.name.rfind('.'));
        if (const auto found = byName.find(stem + ".input_scale"); found != byName.end())
            absorb(found->second);
    }
    std::vector<Tensor> keptTensors;
    std::vector<StoredTensor> keptStored;
    for (size_t index = 0; index < tensors.size(); ++index) {
        if (!absorbed[index]) {
            keptTensors.push_back(std::move(tensors[index]));
            keptStored.push_back(std::move(stored[index]));
        }
    }
    tensors = std::move(keptTensors);
    stored = std::move(keptStored);
}

/// A delta net's input matrices have the names of attention's.
void markDeltaNetInputs(std::vector<Tensor>& tensors)
{
    const auto layerOf = [](const Tensor& tensor) {
        return tensor.name.substr(0, tensor.name.find('.', std::string_view("blk.").size()));
    };
    std::set<std::string> layers;
    for (const Tensor& tensor : tensors) {
        if (tensor.name.ends_with(".ssm_norm.weight"))
            layers.insert(layerOf(tensor));
    }
    for (const Tensor& tensor : tensors) {
        if (tensor.name.ends_with(".attn_output.weight"))
            layers.erase(layerOf(tensor));
    }
    for (Tensor& tensor : tensors) {
        if ((contains(tensor.name, ".attn_qkv") || contains(tensor.name, ".attn_gate."))
            && layers.contains(layerOf(tensor)))
            tensor.role = Role::StateSpaceIn;
    }
}

/// A sentence for each type that cannot be decoded, since every plan passes over its tensors.
std::vector<std::string> undecodableNotes(const std::vector<Tensor>& tensors)
{
    std::map<std::string_view, std::vector<std::string>> byReason;
    for (const Tensor& tensor : tensors) {
        if (!tensor.storage.codec && tensor.weights() > 0)
            byReason[tensor.whyFixed].push_back(printable(tensor.name));
    }
    std::vector<std::string> notes;
    notes.reserve(byReason.size());
    for (const auto& [why, names] : byReason)
        notes.push_back(fmt::format("Every plan passes over {}: {}.", listOf(names), why));
    return notes;
}

Outline outlineOf(const Header& header, const ModelKeys& keys, Use use)
{
    const Entry* tokens = header.find("tokenizer.ggml.tokens");
    Outline outline{
        printable(keys.architecture()),
        static_cast<uint64_t>(std::max<int64_t>(header.integer(keys.architecture() + ".context_length"), 0)),
        tokens ? tokens->items : 0, keys.figure("expert_used_count")};
    if (tokens && use <= Use::TextDiffusion) {
        outline.inputs = {"tokens"};
        outline.outputs = {use == Use::Embeddings ? "embeddings" : use == Use::Reranking ? "scores" : "logits"};
    }
    return outline;
}

/// Every shard of the set that the file belongs to, in order. Shards are "<prefix>-00001-of-00003.gguf".
std::vector<Header> readShards(const InputFilePtr& file)
{
    Header given = readHeader(file);
    const int64_t count = given.integer("split.count");
    if (count <= 1)
        return {std::move(given)};
    const auto suffixOf = [count](int64_t number) { return fmt::format("-{:05}-of-{:05}.gguf", number + 1, count); };
    const std::string path = file->location().string();
    const std::string suffix = suffixOf(std::clamp<int64_t>(given.integer("split.no"), 0, count - 1));
    if (!path.ends_with(suffix))
        failOn(path,
               fmt::format("this is one of {} shards, and the others cannot be found unless its name ends in {}", count,
                           suffix));
    std::vector<Header> shards;
    std::set<std::string> names;
    for (int64_t number = 0; number < count; ++number) {
        const std::string shard = path.substr(0, path.size() - suffix.size()) + suffixOf(number);
        const InputFilePtr part = file->beside(std::filesystem::path(shard).filename());
        if (!part)
            failOn(path, fmt::format("the shard {} is missing", shard));
        shards.push_back(readHeader(part));
        if (shards.back().integer("split.no") != number || shards.back().integer("split.count") != count)
            failOn(shard, "this shard's number does not match its name");
        for (const TensorRecord& record : shards.back().tensors) {
            if (!names.insert(record.name).second)
                failOn(
                    shard,
                    fmt::format("tensor {} is in an earlier shard too, so the shards are not of one set", record.name));
        }
    }
    if (const int64_t stated = shards.front().integer("split.tensors.count", std::ssize(names));
        stated != std::ssize(names))
        failOn(path,
               fmt::format("the shards hold {} and should hold {}, so they are not of one set",
                           countOf(names.size(), "tensor"), stated));
    return shards;
}

} // namespace

GgufSource::GgufSource(Contents contents, Description description)
    : Source(std::move(contents))
    , m_description(std::move(description))
{
}

std::vector<std::string> GgufSource::metadataItems(size_t entry) const
{
    const Header& header = m_description.header;
    constexpr uint64_t mostItems = 1'000'000;
    std::vector<std::string> texts;
    if (header.entries[entry].items > 0) {
        for (const Entry& item : readItems(header, header.entries[entry], mostItems))
            texts.push_back(printable(item.text));
    }
    return texts;
}

std::string GgufSource::loadLine() const
{
    return loadLineFor(m_description.header, m_description.use, mainFile());
}

std::string scaleNameOf(std::string_view weightName)
{
    return std::string(weightName.substr(0, weightName.rfind('.'))) + ".scale";
}

std::unique_ptr<GgufSource> readSource(const InputFilePtr& file, const std::filesystem::path& path,
                                       const std::function<void(Source::Contents&, Description&)>& amend,
                                       const InputFilePtr& projector)
{
    std::vector<Header> shards = readShards(file);
    Source::Contents contents{path};
    const ModelKeys keys(shards.front());
    const FileTraits traits{keys.architecture(), useOf(shards), foreignTypes(shards)};
    std::vector<StoredTensor> stored;
    for (Header& shard : shards) {
        contents.files.push_back(shard.file);
        for (TensorRecord& record : shard.tensors) {
            contents.tensors.emplace_back(tensorOf(shard, record, traits)).file = contents.files.size() - 1;
            stored.push_back({std::move(record)});
        }
        shard.tensors.clear();
    }
    absorbScales(contents.tensors, stored);
    markDeltaNetInputs(contents.tensors);
    Header& first = shards.front();
    for (const Entry& entry : first.entries)
        contents.metadata.push_back({printable(entry.key), printable(entry.text), entry.items});
    contents.outline = outlineOf(first, keys, traits.use);
    contents.isSynthetic = first.integer(kSyntheticKey) != 0;
    contents.notes = undecodableNotes(contents.tensors);
    if (std::string note = noteOn(traits.use); !note.empty())
        contents.notes.push_back(std::move(note));
    contents.logitScale = keys.logitScale();
    if (traits.use != Use::Draft && keys.mainLayers() < keys.layers())
        contents.firstDraftLayer = static_cast<int>(keys.mainLayers());
    if (traits.use == Use::Ollama)
        contents.whyNotRunnable =
            "this is Ollama's own dialect of GGUF, which llama.cpp does not load, so it cannot be "
            "calibrated or scored; the model's safetensors can";
    Description description{std::move(first), std::move(stored), traits.use};
    if (projector) {
        Header& header = description.projector.emplace(readHeader(projector));
        for (TensorRecord& record : std::exchange(header.tensors, {})) {
            contents.tensors.emplace_back(tensorOf(header, record, {"clip", Use::Projector})).isInProjector = true;
            description.tensors.push_back({std::move(record)});
        }
        for (const auto& [key, input] :
             {std::pair("clip.has_vision_encoder", "pictures"), {"clip.has_audio_encoder", "sound"}}) {
            if (header.integer(key) != 0)
                contents.outline.inputs.emplace_back(input);
        }
    }
    if (amend)
        amend(contents, description);
    return std::make_unique<GgufSource>(std::move(contents), std::move(description));
}

} // namespace tierscope::gguf
