// Stored findings are a run of 8-byte fields: for each tensor a flag, its statistics if flagged, a count and that many
// measurements.
#include "analysis/findings.h"

#include "base/bytes.h"
#include "base/error.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

store::Key findingsKeyOf(const Model& model, Caching caching)
{
    std::string tensors;
    for (const Tensor& tensor : model.tensors())
        tensors += fmt::format(" {} {}x{}", tensor.id, tensor.extents.rows, tensor.extents.columns);
    return store::Key(store::Kind::Measurements, caching == Caching::Fits, kCodecVersion, simdTargetName(),
                      model.source().identity(), tensors);
}

template <typename Field>
void visitFlag(bool& flag, Field field)
{
    uint64_t number = flag ? 1 : 0;
    field(number);
    flag = number != 0;
}

template <typename Field>
void visitFields(Statistics& statistics, Field field)
{
    field(statistics.count);
    field(statistics.zeros);
    field(statistics.nonFinite);
    field(statistics.sumAbs);
    field(statistics.sumSquares);
    field(statistics.peak);
    visitFlag(statistics.isRough, field);
}

template <typename Field>
void visitFields(Measurement& measurement, Field field)
{
    field(measurement.mse);
    field(measurement.relativeError);
    field(measurement.largestError);
    field(measurement.sparsity);
    field(measurement.weightedError);
    field(measurement.outputError);
    field(measurement.uncancelledError);
    field(measurement.uncancelledMse);
    visitFlag(measurement.exact, field);
    visitFlag(measurement.isRough, field);
}

} // namespace

std::vector<Findings> loadFindings(const Model& model, Caching caching)
{
    std::vector<Findings> all(model.tensors().size());
    const auto stored = caching == Caching::None ? std::nullopt : store::load(findingsKeyOf(model, caching));
    if (!stored)
        return all;
    std::string_view bytes = *stored;
    const auto read = [&]<typename T>(T& value) {
        bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
    };
    const auto readNumber = [&] {
        uint64_t number = 0;
        read(number);
        return number;
    };
    for (Findings& findings : all) {
        if (readNumber() != 0)
            visitFields(findings.statistics.emplace(), read);
        for (uint64_t left = readNumber(); left > 0 && !bytes.empty(); --left)
            visitFields(findings.measurements[readNumber()], read);
    }
    return all;
}

void saveFindings(const Model& model, Caching caching, const std::vector<Findings>& all)
{
    if (caching == Caching::None || store::isBypassed())
        return;
    std::string bytes;
    const auto write = [&](auto value) { appendValue(bytes, value); };
    for (const Findings& findings : all) {
        write(uint64_t{findings.statistics.has_value()});
        if (auto statistics = findings.statistics)
            visitFields(*statistics, write);
        write(uint64_t{findings.measurements.size()});
        for (auto [key, measurement] : findings.measurements) {
            write(key);
            visitFields(measurement, write);
        }
    }
    store::save(findingsKeyOf(model, caching), bytes);
}

} // namespace tierscope
