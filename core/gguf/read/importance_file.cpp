#include "gguf/read/importance_file.h"

#include "base/cursor.h"
#include "base/text.h"
#include "gguf/read/header.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

std::vector<float> floatsOf(const Header& header, const TensorRecord& record)
{
    const auto count = checkedProduct(record.dimensions);
    if (record.type != 0 || !count)
        failOn(header.file->location(), fmt::format("the entry {} is not a tensor of F32 values", record.name));
    if (*count > record.space.size / sizeof(float))
        failAsTruncated(header, record.name);
    std::vector<float> values(*count);
    record.space.read(0, values.size() * sizeof(float), values.data());
    return values;
}

/// "<weight>.in_sum2" holds a row of sums per expert, and "<weight>.counts" how many tokens reached each.
ImportanceFile readGgufForm(const InputFilePtr& file)
{
    constexpr std::string_view sumsSuffix = ".in_sum2";
    const Header header = readHeader(file);
    ImportanceFile result{file};
    result.chunks = static_cast<uint32_t>(header.integer("imatrix.chunk_count"));
    if (const std::string list = header.text("imatrix.datasets"); list.size() > 2)
        result.dataset = list.substr(1, list.size() - 2);

    std::map<std::string_view, const TensorRecord*> byName;
    for (const TensorRecord& record : header.tensors)
        byName.emplace(record.name, &record);
    for (const TensorRecord& record : header.tensors) {
        if (!record.name.ends_with(sumsSuffix))
            continue;
        const std::string name = record.name.substr(0, record.name.size() - sumsSuffix.size());
        const auto countsRecord = byName.find(name + ".counts");
        if (countsRecord == byName.end())
            failOn(file->location(), fmt::format("the entry for {} has sums but no counts", name));
        std::vector<float> values = floatsOf(header, record);
        const std::vector<float> counts = floatsOf(header, *countsRecord->second);
        if (counts.empty() || values.size() % counts.size() != 0)
            failOn(file->location(),
                   fmt::format("the entry for {} has {} sums for {} counts", name, values.size(), counts.size()));
        const size_t perCount = values.size() / counts.size();
        for (size_t at = 0; at < values.size(); ++at)
            values[at] = counts[at / perCount] == 0 ? 0 : values[at] / counts[at / perCount];
        result.entries[printable(name)] = {std::move(values), counts.size() > 1 ? perCount : 0};
    }
    if (result.entries.empty())
        failOn(file->location(), "this GGUF file is not an importance matrix: it has no .in_sum2 tensors");
    return result;
}

/// i32 entries, each i32 name length, name, i32 calls, i32 count and that many f32; then perhaps i32 chunks and a name.
ImportanceFile readLegacyForm(const InputFilePtr& file)
{
    Cursor cursor(file);
    const auto readBounded = [&](uint32_t least, uint32_t most) {
        const auto value = cursor.read<uint32_t>();
        if (value < least || value > most)
            cursor.fail("this is not an importance matrix, in llama-imatrix's GGUF form or its older one");
        return value;
    };
    ImportanceFile result{file};
    for (uint32_t left = readBounded(1, 1'000'000); left > 0; --left) {
        const std::string name = cursor.readString(readBounded(1, 4096));
        const auto calls = static_cast<float>(std::max(readBounded(0, INT32_MAX), 1U));
        const uint32_t count = readBounded(0, INT32_MAX);
        cursor.require(count, sizeof(float));
        std::vector<float> values(count);
        for (float& value : values)
            value = cursor.read<float>() / calls;
        result.entries[printable(name)] = {std::move(values)};
    }
    if (cursor.remaining() >= 2 * sizeof(uint32_t)) {
        result.chunks = cursor.read<uint32_t>();
        result.dataset = cursor.readString(readBounded(0, 65535));
    }
    return result;
}

} // namespace

ImportanceFile readImportanceFile(const InputFilePtr& file)
{
    return file->head(kMagic.size()) == kMagic ? readGgufForm(file) : readLegacyForm(file);
}

} // namespace tierscope::gguf
