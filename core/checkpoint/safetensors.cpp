// A file is a u64, that many bytes of JSON that give each tensor's dtype, shape and data_offsets, and then the data.
#include "checkpoint/safetensors.h"

#include "base/bytes.h"
#include "base/text.h"
#include "model/tensor.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <re2/re2.h>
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

/// All of the set, for "model-00002-of-00003.safetensors". None if the name is not of that form, or one is missing.
std::set<std::string> numberedSetOf(const std::string& name, const Folder& folder)
{
    static const RE2 numbered(R"((.*-)(\d{5,6})(-of-0*([1-9]\d{0,4})\.safetensors))");
    std::string start;
    std::string digits;
    std::string end;
    size_t count = 0;
    std::set<std::string> names;
    if (!RE2::FullMatch(name, numbered, &start, &digits, &end, &count))
        return names;
    for (size_t number = 1; number <= count; ++number) {
        if (!folder.holds(*names.insert(fmt::format("{}{:0{}}{}", start, number, digits.size(), end)).first))
            return {};
    }
    return names.contains(name) ? names : std::set<std::string>();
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

std::vector<std::filesystem::path> checkpointsIn(Folder& folder)
{
    if (folder.holds("model.safetensors"))
        return {"model.safetensors"};
    const std::set<std::string> listed = shardNamesIn(folder.json(kIndexName));
    const auto missing = std::ranges::find_if(listed, [&](const std::string& name) { return !folder.find(name); });
    if (!listed.empty() && missing == listed.end())
        return {*listed.begin()};
    // A merging tool may have copied the index of another set, or written none.
    std::vector<std::filesystem::path> files;
    std::vector<std::filesystem::path> sets;
    for (const std::filesystem::path& name : folder.namesIn()) {
        if (!equalsIgnoringCase(name.extension().string(), ".safetensors") || name.string().starts_with("._"))
            continue;
        files.push_back(name);
        if (contains(name.string(), "00001-of-") && !numberedSetOf(name.string(), folder).empty())
            sets.push_back(name);
    }
    if (sets.empty() && missing != listed.end())
        requireShard(folder, *missing);
    return sets.empty() ? files : sets;
}

Shards readShards(const InputFilePtr& file, Folder& folder)
{
    const std::string own = file->location().filename().string();
    std::set<std::string> names = shardNamesIn(folder.json(kIndexName));
    if (!names.contains(own))
        names = numberedSetOf(own, folder);
    Shards shards;
    for (const std::string& name : names)
        shards.files.push_back(requireShard(folder, name));
    if (names.empty())
        shards.files.push_back(file);
    for (const InputFilePtr& shard : shards.files)
        addArrays(shard, shards.arrays);
    return shards;
}

} // namespace tierscope::checkpoint
