#include "gguf/read/importance_file.h"

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "gguf/read/calibration_layout.h"
#include "gguf/read/header.h"
#include "model/calibration_findings.h"

#include <fmt/format.h>
#include <re2/re2.h>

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

/// Reads all the factors once, to find damage now and not in the middle of an export.
ImportanceFile::Input readInput(const Header& header, const TensorRecord& record)
{
    const std::string_view weight(record.name.data(), record.name.size() - calibration::kFactors.size());
    const Tier& tier = factorsTier();
    const size_t blockWeights = tier.codec()->traits().columnMultiple;
    const size_t blockBytes = tier.codec()->rowBytes(blockWeights)[0];
    std::vector<uint64_t> shape = record.dimensions;
    shape.resize(std::max<size_t>(shape.size(), 3), 1);
    const uint64_t count = checkedProduct(shape).value_or(0);
    if (record.type != tier.typeId || shape.size() != 3 || count == 0 || shape[0] % blockWeights != 0
        || shape[0] > kMostDirections || shape[1] > kMostCalibratedColumns)
        failOn(header.file->location(),
               fmt::format("the directions for {} are not {} rows of {} to {} values", weight, tier.name, blockWeights,
                           kMostDirections));
    ImportanceFile::Input input{{record.space, tier.codec()}, shape[0], shape[1], shape[2], shape[0]};
    Extent& extent = input.factors.bytes;
    if (count / blockWeights > extent.size / blockBytes)
        failAsTruncated(header, record.name);
    extent.size = count / blockWeights * blockBytes;
    std::vector<uint8_t> bytes;
    for (uint64_t done = 0; done < extent.size; done += bytes.size()) {
        bytes.resize(std::min<uint64_t>(extent.size - done, blockBytes << 14));
        extent.read(done, bytes.size(), bytes.data());
        // Each block starts with its fp16 scale, which has every exponent bit set if it is not finite.
        for (size_t block = 0; block < bytes.size(); block += blockBytes) {
            if ((loadValue<uint16_t>(&bytes[block]) & 0x7C00) == 0x7C00)
                failOn(header.file->location(),
                       fmt::format("the directions for {} hold NaN or infinite values", weight));
        }
        input.fingerprint = hashBytes(bytes.data(), bytes.size(), input.fingerprint);
    }
    return input;
}

using Records = std::map<std::string_view, const TensorRecord*>;

std::vector<ImportanceFile::Input> readInputs(const Header& header)
{
    std::vector<ImportanceFile::Input> inputs;
    if (!header.find(calibration::kVersionKey))
        return inputs;
    if (const int64_t version = header.integer(calibration::kVersionKey);
        version < 1 || version > calibration::kFormatVersion)
        failOn(header.file->location(),
               fmt::format("this calibration has the format version {}, and this Tierscope reads up to {}",
                           header.text(calibration::kVersionKey), calibration::kFormatVersion));
    uint64_t bytes = 0;
    for (const TensorRecord& record : header.tensors) {
        if (record.name.ends_with(calibration::kFactors))
            bytes += inputs.emplace_back(readInput(header, record)).factors.bytes.size;
        if (bytes > header.file->size())
            failOn(header.file->location(), fmt::format("tensor {} overlaps another", record.name));
    }
    return inputs;
}

void linkToInput(const Header& header, const Records& records, const std::string& name, size_t inputs,
                 ImportanceFile::Entry& entry)
{
    const auto link = records.find(name + std::string(calibration::kInput));
    const auto sample = records.find(name + std::string(calibration::kSample));
    if (link == records.end() || sample == records.end())
        return;
    const std::vector<float> number = floatsOf(header, *link->second);
    if (number.size() != 1 || !(number.front() >= 0 && number.front() < static_cast<float>(inputs)))
        failOn(header.file->location(), fmt::format("the entry for {} names directions that the file lacks", name));
    entry.input = static_cast<size_t>(number.front());
    entry.sample = floatsOf(header, *sample->second);
    if (const auto rounding = records.find(name + std::string(calibration::kRounding)); rounding != records.end()) {
        entry.roundingNoise = floatsOf(header, *rounding->second);
        if (entry.roundingNoise.size() != kInputBlocks.size())
            failOn(header.file->location(), fmt::format("the rounding noise for {} is not two values", name));
    }
}

ValueRanges readRanges(const Header& header, const Records& records)
{
    const auto keys = records.find(calibration::kValueKeys);
    const auto fields = records.find(calibration::kRanges);
    if (keys == records.end() || fields == records.end())
        return {};
    constexpr size_t width = sizeof(SeenRange) / sizeof(float);
    const std::vector<float> values = floatsOf(header, *fields->second);
    const uint64_t bytes = checkedProduct(keys->second->dimensions).value_or(UINT64_MAX);
    if (bytes > keys->second->space.size)
        failAsTruncated(header, keys->first);
    std::string text(bytes, 0);
    keys->second->space.read(0, bytes, text.data());
    if (static_cast<size_t>(std::ranges::count(text, '\0')) * width != values.size())
        failOn(header.file->location(), "the ranges of its values do not match their names");
    ValueRanges ranges;
    for (size_t at = 0, start = 0; at < values.size(); at += width, start = text.find('\0', start) + 1)
        ranges[&text[start]] = loadValue<SeenRange>(&values[at]);
    return ranges;
}

/// llama-imatrix records its texts' whole paths, which exports and READMEs must not give away.
std::string withoutFolders(std::string datasets)
{
    static const RE2 folders(R"((^|, )(?:[^,]|,[^ ])*[/\\])", RE2::Latin1);
    RE2::GlobalReplace(&datasets, folders, R"(\1)");
    return datasets;
}

ImportanceFile readGgufForm(const InputFilePtr& file, Rounding rounding)
{
    const Header header = readHeader(file);
    ImportanceFile result{file};
    result.chunks = static_cast<uint32_t>(header.integer("imatrix.chunk_count"));
    if (const std::string list = header.text("imatrix.datasets"); list.size() > 2)
        result.dataset = withoutFolders(list.substr(1, list.size() - 2));

    result.tokens = static_cast<uint64_t>(std::max<int64_t>(header.integer(calibration::kTokensKey), 0));
    if (rounding == Rounding::Feedback)
        result.inputs = readInputs(header);

    Records byName;
    for (const TensorRecord& record : header.tensors)
        byName.emplace(record.name, &record);
    if (rounding == Rounding::Feedback)
        result.ranges = readRanges(header, byName);
    for (const TensorRecord& record : header.tensors) {
        if (!record.name.ends_with(calibration::kSums))
            continue;
        const std::string name = record.name.substr(0, record.name.size() - calibration::kSums.size());
        const auto countsRecord = byName.find(name + std::string(calibration::kCounts));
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
        auto& entry = result.entries[printable(name)] = {std::move(values), counts.size() > 1 ? perCount : 0, counts};
        if (rounding == Rounding::Feedback && header.find(calibration::kVersionKey))
            linkToInput(header, byName, name, result.inputs.size(), entry);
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
        result.dataset = withoutFolders(cursor.readString(readBounded(0, 65535)));
    }
    return result;
}

} // namespace

ImportanceFile readImportanceFile(const InputFilePtr& file, Rounding rounding)
{
    return file->head(kMagic.size()) == kMagic ? readGgufForm(file, rounding) : readLegacyForm(file);
}

} // namespace tierscope::gguf
