#include "eval/scoring/baseline.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "planning/fit.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// Eight chunks take 620 MB with a vocabulary of 150,000.
constexpr uint64_t kBaselineCacheBytes = 4'000'000'000;

/// A link where it can be, so that neither name depends on the other staying.
void linkOrCopy(const std::filesystem::path& from, const std::filesystem::path& to)
{
    std::filesystem::remove(to);
    std::error_code failure;
    std::filesystem::create_hard_link(from, to, failure);
    if (failure)
        std::filesystem::copy_file(from, to);
}

} // namespace

bool needsEightBits(const Model& model, Baseline baseline, const Runner& runner)
{
    if (baseline != Baseline::Automatic)
        return baseline == Baseline::EightBit;
    return !runner.usesOtherMachines() && totalSize(model.source().files()) > physicalMemory() / 5 * 4
        && bitsPerWeight(totalSize(model.source().files()), model.source().weights()) > 10;
}

const Tier& eightBitTier(const Model& model)
{
    return **std::ranges::find_if(model.tiers(), [&](const Tier* tier) { return !tier->codec()->traits().isFloat; });
}

Plan uniformPlan(const Model& model, const Tier& tier)
{
    Plan plan = emptyPlan(model);
    assignTier(model, fittableTensors(model, plan.options), &tier, plan);
    return plan;
}

std::string runKey(const Model& model, bool isEightBit, const Runner& runner, const Workload& workload)
{
    std::string key = fmt::format("{} {} {} {} {} {}", TIERSCOPE_VERSION, kCodecVersion, isEightBit, runner.identity(),
                                  static_cast<int>(workload.kind), workload.fingerprint);
    for (const InputFilePtr& file : model.source().files())
        key += " " + file->identity();
    return key;
}

BaselineCache::BaselineCache(const Model& model, bool isEightBit, const Runner& runner, const Workload& workload)
    : m_key(runKey(model, isEightBit, runner, workload))
    , m_outputs(cacheFolder() / "baselines" / fmt::format("{:016x}.outputs", hashText(m_key)))
    , m_receipt(std::filesystem::path(m_outputs).replace_extension("receipt"))
{
}

uint64_t BaselineCache::checksumOf(const std::filesystem::path& outputs) const
{
    return tierscope::checksumOf(LocalFile(outputs), hashText(m_key, 1));
}

/// The receipt is the RunFacts, then a u64 hash of them and of the outputs.
std::optional<RunFacts> BaselineCache::fetch(const std::filesystem::path& outputs) const
try {
    const std::string receipt = LocalFile(m_receipt).head(sizeof(RunFacts) + sizeof(uint64_t));
    linkOrCopy(m_outputs, outputs);
    if (receipt.size() != sizeof(RunFacts) + sizeof(uint64_t)
        || loadValue<uint64_t>(&receipt[sizeof(RunFacts)])
            != hashBytes(receipt.data(), sizeof(RunFacts), checksumOf(outputs))) {
        std::filesystem::remove(outputs);
        return std::nullopt;
    }
    std::filesystem::last_write_time(m_outputs, std::filesystem::file_time_type::clock::now());
    return loadValue<RunFacts>(receipt.data());
} catch (const std::runtime_error&) {
    return std::nullopt;
}

void BaselineCache::store(const std::filesystem::path& outputs, RunFacts facts) const
try {
    std::string receipt;
    appendValue(receipt, facts);
    appendValue(receipt, hashText(receipt, checksumOf(outputs)));
    std::filesystem::create_directories(m_outputs.parent_path());
    linkOrCopy(outputs, m_outputs);
    writeWholeFile(m_receipt, receipt);
    trimFolder(m_outputs.parent_path(), ".outputs", kBaselineCacheBytes);
} catch (const std::runtime_error&) {
    return;
}

} // namespace tierscope
