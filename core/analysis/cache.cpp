// A cache file is a run of 8-byte fields: for each tensor a flag, its statistics if flagged, a count and that many
// measurements. Last comes a hash of them all, seeded with the model's identity.
#include "analysis/cache.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

constexpr std::string_view kCacheExtension = ".findings";

std::string identityOf(const Model& model)
{
    std::string identity = fmt::format("{} {} {}", TIERSCOPE_VERSION, kCodecVersion, simdTargetName());
    for (const InputFilePtr& file : model.source().files())
        identity += " " + file->identity();
    for (const Tensor& tensor : model.tensors())
        identity += fmt::format(" {} {}x{}", tensor.id, tensor.extents.rows, tensor.extents.columns);
    return identity;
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

template <typename Write>
void writeFindings(const std::vector<Findings>& all, Write write)
{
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
}

std::vector<Findings> parseFindings(std::string_view bytes, size_t tensors)
{
    const auto read = [&]<typename T>(T& value) {
        if (bytes.size() < sizeof value)
            throw Error("The cache file is too short.");
        value = loadValue<T>(bytes.data());
        bytes.remove_prefix(sizeof value);
    };
    const auto readNumber = [&] {
        uint64_t number = 0;
        read(number);
        return number;
    };
    std::vector<Findings> all(tensors);
    for (Findings& findings : all) {
        if (readNumber() != 0)
            visitFields(findings.statistics.emplace(), read);
        for (uint64_t left = readNumber(); left > 0; --left)
            visitFields(findings.measurements[readNumber()], read);
    }
    return all;
}

} // namespace

Cache::Cache(std::filesystem::path folder, uint64_t capacity)
    : m_folder(std::move(folder))
    , m_capacity(capacity)
{
}

Cache Cache::forThisUser()
{
    return Cache(cacheFolder() / "measurements");
}

std::filesystem::path Cache::pathFor(const std::string& identity) const
{
    return m_folder / fmt::format("{:016x}{}", hashText(identity), kCacheExtension);
}

std::vector<Findings> Cache::load(const Model& model) const
{
    const std::string identity = identityOf(model);
    const auto path = pathFor(identity);
    try {
        const std::string bytes = LocalFile(path).head(m_capacity);
        const std::string_view body(bytes.data(), bytes.size() - std::min(bytes.size(), sizeof(uint64_t)));
        if (body.empty() || loadValue<uint64_t>(&bytes[body.size()]) != hashText(body, hashText(identity, 1)))
            return std::vector<Findings>(model.tensors().size());
        std::error_code ignored;
        std::filesystem::last_write_time(path, std::filesystem::file_time_type::clock::now(), ignored);
        return parseFindings(body, model.tensors().size());
    } catch (const Error&) {
        return std::vector<Findings>(model.tensors().size());
    }
}

void Cache::save(const Model& model, const std::vector<Findings>& findings) const
{
    size_t size = sizeof(uint64_t);
    writeFindings(findings, [&](auto value) { size += sizeof value; });
    if (size > m_capacity)
        return;
    const std::string identity = identityOf(model);
    std::string bytes;
    bytes.reserve(size);
    writeFindings(findings, [&](auto value) { appendValue(bytes, value); });
    appendValue(bytes, hashText(bytes, hashText(identity, 1)));
    try {
        model.source().checkUnchanged();
        std::filesystem::create_directories(m_folder);
        // The hash guards against a torn file, so the flush that replacing one would cost is not needed.
        std::filesystem::remove(pathFor(identity));
        writeWholeFile(pathFor(identity), bytes);
        trimFolder(m_folder, kCacheExtension, m_capacity);
    } catch (const std::runtime_error&) {
        return;
    }
}

} // namespace tierscope
