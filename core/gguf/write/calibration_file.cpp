#include "gguf/write/calibration_file.h"

#include "base/bytes.h"
#include "gguf/read/calibration_layout.h"
#include "gguf/write/container.h"
#include "model/calibration.h"

namespace tierscope::gguf {
namespace {

uint32_t narrowed(uint64_t count)
{
    return static_cast<uint32_t>(std::min<uint64_t>(count, INT32_MAX));
}

void addFloats(Container& container, const std::string& name, const std::vector<uint64_t>& dimensions,
               std::span<const float> values)
{
    container.addTensor(name, dimensions, 0,
                        std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
}

void addRanges(Container& container, const ValueRanges& ranges)
{
    std::string keys;
    std::string fields;
    for (const auto& [key, range] : ranges) {
        keys += key + '\0';
        appendValue(fields, range);
    }
    const uint64_t bytes = keys.size();
    container.addTensor(calibration::kValueKeys, {bytes}, calibration::kByteType, Extent::ofBytes(std::move(keys)));
    container.addTensor(calibration::kRanges, {sizeof(SeenRange) / sizeof(float), ranges.size()}, 0,
                        Extent::ofBytes(std::move(fields)));
}

} // namespace

FileLayout layOutCalibration(const std::filesystem::path& path, CalibrationFindings findings)
{
    Container container;
    container.addText("general.type", "imatrix");
    container.addTexts("imatrix.datasets", {findings.dataset});
    container.addInteger("imatrix.chunk_count", narrowed(findings.chunks));
    container.addInteger("imatrix.chunk_size",
                         narrowed(std::max<uint64_t>(divideUp(findings.tokens, findings.chunks), 1)));
    container.addInteger(calibration::kVersionKey, calibration::kFormatVersion);
    container.addInteger(calibration::kTokensKey, narrowed(findings.tokens));
    for (size_t number = 0; number < findings.inputs.size(); ++number) {
        auto& [tensors, sums, counts, directions, factors, roundingNoise] = findings.inputs[number];
        const size_t columns = sums.size() / counts.size();
        for (size_t reader = 0; reader < tensors.size(); ++reader) {
            const Tensor* tensor = tensors[reader];
            const auto named = [&](std::string_view suffix) { return tensor->id + std::string(suffix); };
            const std::vector<float> sample = weightSample(*tensor);
            addFloats(container, named(calibration::kSums), {columns, counts.size()}, sums);
            addFloats(container, named(calibration::kCounts), {1, counts.size()}, counts);
            addFloats(container, named(calibration::kInput), {1}, std::array{static_cast<float>(number)});
            addFloats(container, named(calibration::kSample), {sample.size()}, sample);
            addFloats(container, named(calibration::kRounding), {roundingNoise[reader].size()}, roundingNoise[reader]);
        }
        const uint64_t copies = factors.size() / factorsTier().codec()->payloadBytes({columns, directions});
        container.addTensor(tensors.front()->id + std::string(calibration::kFactors), {directions, columns, copies},
                            factorsTier().typeId, Extent::ofBytes(std::move(factors)));
    }
    if (!findings.ranges.empty())
        addRanges(container, findings.ranges);
    return container.layOut(path);
}

} // namespace tierscope::gguf
