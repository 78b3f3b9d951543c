#include "tiers/tier.h"

#include "base/error.h"
#include "base/text.h"
#include "tiers/codecs.h"
#include "tiers/ggml_library.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tierscope {
namespace {

using ByBlockSize = std::array<CodecPtr, kBlockSizes.size()>;

ByBlockSize atAnyBlockSize(const CodecPtr& codec)
{
    ByBlockSize all;
    all.fill(codec);
    return all;
}

ByBlockSize atEachBlockSize(CodecPtr (*make)(size_t))
{
    ByBlockSize all;
    std::ranges::transform(kBlockSizes, all.begin(), make);
    return all;
}

Tier onnxTier(std::string_view name, std::string_view sentence, ByBlockSize codecs)
{
    return {name, Tier::Use::Common, sentence, -1, nullptr, std::move(codecs)};
}

Tier gridTier(std::string_view name, int type, size_t blockBytes, std::string_view sentence)
{
    return {name, Tier::Use::Grid, sentence, type, GgmlLibrary::instance().codec(type, name, {256, blockBytes})};
}

std::vector<Tier> makeTable()
{
    using enum Tier::Use;
    using namespace codecs;
    return {
        onnxTier("fp32", "32-bit floats, with no loss.", atAnyBlockSize(f32())),
        onnxTier("fp16", "16-bit floats: three decimal digits, up to 65,504.", atAnyBlockSize(f16())),
        onnxTier("q8", "8-bit integers with a scale per output channel. Activations stay in floats.",
                 atAnyBlockSize(q8PerChannel())),
        onnxTier("q4z", "4-bit integers in blocks, each with an fp16 scale and a zero point.",
                 atEachBlockSize(q4ZeroPointPlanes)),
        onnxTier("q4", "4-bit integers in blocks, each with an fp16 scale.", atEachBlockSize(q4Planes)),

        {"F32", Rare, "32-bit floats, with no loss.", 0, f32()},
        {"F16", Rare, "16-bit floats: three decimal digits, up to 65,504.", 1, f16()},
        {"BF16", Rare, "16-bit floats with the range of F32 and two decimal digits.", 30, bf16()},
        {"Q8_0", Common, "8-bit integers with a scale per 32 weights. Close to lossless.", 8, q8Type0()},
        {"Q6_K", Common, "6-bit integers with an 8-bit scale per 16 weights, in blocks of 256.", 14, q6K()},
        {"Q5_1", Rare, "5-bit integers with a scale and an offset per 32 weights.", 7, q5Type1()},
        {"Q5_K", Common, "5-bit integers with a 6-bit scale and minimum per 32 weights, in blocks of 256.", 13, q5K()},
        {"Q5_0", Rare, "5-bit integers with a scale per 32 weights.", 6, q5Type0()},
        {"Q4_1", Rare, "4-bit integers with a scale and an offset per 32 weights.", 3, q4Type1()},
        {"Q4_K", Common, "4-bit integers with a 6-bit scale and minimum per 32 weights, in blocks of 256.", 12, q4K()},
        {"IQ4_NL", Rare, "16 levels that crowd around zero, with a scale per 32 weights.", 20, iq4Nl()},
        {"Q4_0", Rare, "4-bit integers with a scale per 32 weights.", 2, q4Type0()},
        {"nvfp4", Rare, "4-bit floats with an 8-bit float scale per 16 weights, and one more scale for the tensor.", 40,
         nvfp4Blocks(), atAnyBlockSize(nvfp4Planes())},
        {"IQ4_XS", Common, "16 levels that crowd around zero, with a 6-bit scale per 32 weights, in blocks of 256.", 23,
         iq4Xs()},
        {"MXFP4", Rare, "4-bit floats with a power-of-two scale per 32 weights.", 39, mxfp4()},
        {"Q3_K", Common, "3-bit integers with a 6-bit scale per 16 weights, in blocks of 256.", 11, q3K()},
        gridTier("IQ3_S", 21, 110, "Runs of 4 weights from a grid of 512 points, with their signs."),
        gridTier("IQ3_XXS", 18, 98, "Runs of 4 weights from a grid of 256 points, with their signs."),
        {"Q2_K", Common, "2-bit integers with a 4-bit scale and minimum per 16 weights, in blocks of 256.", 10, q2K()},
        gridTier("IQ2_S", 22, 82, "Runs of 8 weights from a grid of 1,024 points, with their signs."),
        gridTier("IQ2_XS", 17, 74, "Runs of 8 weights from a grid of 512 points. Needs an importance matrix."),
        gridTier("IQ2_XXS", 16, 66, "Runs of 8 weights from a grid of 256 points. Needs an importance matrix."),
        {"TQ2_0", Drastic, "The best three levels for each 256 weights, in 2 bits. Lossless on ternary weights.", 35,
         tq2()},
        gridTier("IQ1_M", 29, 56, "Runs of 8 weights from a ternary grid, with a scale per 16."),
        {"TQ1_0", Drastic, "The best three levels for each 256 weights, five to a byte. Lossless on ternary weights.",
         34, tq1()},
        {"ternary", Drastic, "BitNet b1.58: each weight is -1, 0 or +1 times the tensor's mean magnitude.", 34,
         ternaryBlocks(), atAnyBlockSize(ternaryPlanes())},
        gridTier("IQ1_S", 19, 50,
                 "Runs of 8 weights from a ternary grid, with a scale per 32. Needs an importance matrix."),
        {"Q1_0", Drastic, "Each weight's sign, with a scale per 128 weights.", 41, q1()},
    };
}

Tiers tiersIn(TierFamily family)
{
    static const std::vector<Tier> table = makeTable();
    Tiers tiers;
    for (const Tier& tier : table) {
        if (tier.codec(family))
            tiers.push_back(&tier);
    }
    return tiers;
}

} // namespace

std::string_view familyName(TierFamily family)
{
    return family == TierFamily::Gguf ? "GGUF" : "ONNX";
}

bool Tier::isShownFirst(TierFamily family) const
{
    return family == TierFamily::Onnx || use == Use::Common || showsSparsity();
}

const CodecPtr& Tier::codec(TierFamily family, size_t blockSize) const
{
    if (family == TierFamily::Gguf)
        return gguf;
    return onnx.at(static_cast<size_t>(std::ranges::find(kBlockSizes, blockSize) - kBlockSizes.begin()));
}

double Tier::nominalBits(TierFamily family, size_t blockSize) const
{
    // Whole blocks and whole bytes for every codec.
    constexpr size_t columns = size_t{5} << 30;
    const uint64_t bytes = codec(family, blockSize)->payloadBytes({1, columns});
    return std::round(static_cast<double>(bytes) * 8 / columns * 1e6) / 1e6;
}

const Tiers& tiersOf(TierFamily family)
{
    static const Tiers gguf = tiersIn(TierFamily::Gguf);
    static const Tiers onnx = tiersIn(TierFamily::Onnx);
    return family == TierFamily::Gguf ? gguf : onnx;
}

const Tier* findTier(TierFamily family, std::string_view name)
{
    const Tiers& tiers = tiersOf(family);
    const auto found =
        std::ranges::find_if(tiers, [&](const Tier* tier) { return equalsIgnoringCase(tier->name, name); });
    return found == tiers.end() ? nullptr : *found;
}

const Tier& tierNamed(TierFamily family, std::string_view name)
{
    if (const Tier* tier = findTier(family, name))
        return *tier;
    std::vector<std::string_view> known;
    for (const Tier* tier : tiersOf(family))
        known.push_back(tier->name);
    throw UsageError(fmt::format("There is no {} tier \"{}\"; the tiers are {}.", familyName(family), printable(name),
                                 fmt::join(known, ", ")));
}

const Tier* tierOfGgmlType(uint32_t type)
{
    const Tiers& tiers = tiersOf(TierFamily::Gguf);
    const auto found = std::ranges::find(tiers, int64_t{type}, &Tier::ggmlType);
    return found == tiers.end() ? nullptr : *found;
}

} // namespace tierscope
