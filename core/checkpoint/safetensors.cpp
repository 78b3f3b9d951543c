// A file is a u64, that many bytes of JSON that give each tensor's dtype, shape and data_offsets, and then the data.
#include "checkpoint/safetensors.h"

#include "base/bytes.h"
#include "base/text.h"
#include "model/tensor.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <set>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kMostDimensions = 16;

std::optional<Shape> sizesIn(const nlohmann::json& list)
{
    if (!list.is_array() || list.size() > kMostDimensions
        || !std::ranges::all_of(list, &nlohmann::json::is_number_unsigned))
        return std::nullopt;
    return list.get<Shape>();
}

Array readArray(const InputFilePtr& file, uint64_t dataStart, const std::string& name, const nlohmann::json& entry)
{
    const auto fail = [&](std::string_view cause) {
        failOn(file->location(), fmt::format("tensor {} {}", name, cause));
    };
    const std::string type = textOf(entry, "dtype");
    const std::optional<Shape> shape = sizesIn(memberOf(entry, "shape"));
    const Shape offsets = sizesIn(memberOf(entry, "data_offsets")).value_or(Shape());
    if (type.empty() || !shape || offsets.size() != 2 || offsets[0] > offsets[1])
        fail(fmt::format("lacks a dtype, a shape of up to {} sizes, or a pair of data_offsets", kMostDimensions));
    const Array array{type, shape.value_or(Shape()), {file, dataStart + offsets[0], offsets[1] - offsets[0]}, file,
                      {},   dataStart + offsets[0]};
    if (!checkedProduct(array.shape))
        fail(fmt::format("has the impossible shape {}", formatShape(array.shape)));
    if (offsets[1] > file->size() - dataStart)
        failOn(file->location(), fmt::format("the file is truncated: it ends before tensor {} does", name));
    if (const size_t item = itemBytesOf(type); item > 0 && array.items() * item != array.bytes.size)
        fail(fmt::format("has {} bytes, and {} of {} takes {}", array.bytes.size, formatShape(array.shape), type,
                         array.items() * item));
    file->noteTensor(array.bytes.offset, array.bytes.size);
    return array;
}

void addArrays(const InputFilePtr& file, Arrays& arrays)
{
    constexpr size_t start = sizeof(uint64_t);
    const std::string head = file->head(start + 2);
    if (!looksLikeSafetensors(head))
        failOn(file->location(), "this is not a safetensors file");
    const auto size = loadValue<uint64_t>(head.data());
    if (size > kMostTextBytes)
        failOn(file->location(),
               fmt::format("its header takes {}, and the limit is {}", formatBytes(size), formatBytes(kMostTextBytes)));
    if (size > file->size() - start)
        failOn(file->location(), "the file is truncated: it ends inside its header");
    const nlohmann::json header = parseJson(Extent{file, start, size}.readAll(), file->location());
    uint64_t bytes = 0;
    for (const auto& [name, entry] : header.items()) {
        if (name == "__metadata__")
            continue;
        const auto [added, isNew] = arrays.emplace(name, readArray(file, start + size, name, entry));
        if (!isNew)
            failOn(file->location(),
                   fmt::format("tensor {} is in an earlier shard too, so the shards are not of one set", name));
        bytes += added->second.bytes.size;
        if (bytes > file->size())
            failOn(file->location(), fmt::format("tensor {} overlaps another", name));
    }
}

std::set<std::string> shardNamesIn(const nlohmann::json& index)
{
    std::set<std::string> names;
    for (const nlohmann::json& name : memberOf(index, "weight_map")) {
        if (name.is_string())
            names.insert(name.get<std::string>());
    }
    return names;
}

InputFilePtr requireShard(Folder& folder, const std::string& name)
{
    InputFilePtr shard = folder.find(name);
    if (!shard)
        failOn(folder.location() / kIndexName, fmt::format("the shard {} is missing", name));
    return shard;
}

} // namespace

bool looksLikeSafetensors(std::string_view head)
{
    return head.size() > 9 && head[8] == '{' && loadValue<uint64_t>(head.data()) <= 100'000'000;
}

InputFilePtr firstShardIn(Folder& folder)
{
    const std::set<std::string> names = shardNamesIn(folder.json(kIndexName));
    return names.empty() ? nullptr : requireShard(folder, *names.begin());
}

Shards readShards(const InputFilePtr& file, Folder& folder)
{
    const nlohmann::json index = folder.json(kIndexName);
    const std::set<std::string> names = shardNamesIn(index);
    const bool isListed = names.contains(file->location().filename().string());
    Shards shards;
    for (const std::string& name : isListed ? names : std::set<std::string>())
        shards.files.push_back(requireShard(folder, name));
    if (!isListed)
        shards.files.push_back(file);
    for (const InputFilePtr& shard : shards.files)
        addArrays(shard, shards.arrays);
    for (const auto& [name, shard] : memberOf(index, "weight_map").items()) {
        if (isListed && !shards.arrays.contains(name))
            failOn(folder.location() / kIndexName,
                   fmt::format("tensor {} is listed here, and is in none of the shards", name));
    }
    return shards;
}

} // namespace tierscope::checkpoint
