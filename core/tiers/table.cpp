// The one table of tiers. The window, the command line, the writers and the manual all read it.
#include "tiers/codecs/codecs.h"
#include "tiers/tier.h"

namespace tierscope {
namespace {

using enum Tier::Kind;
using enum Tier::Shown;

constexpr std::string_view kSingleSentence = "32-bit floats, with no loss.";
constexpr std::string_view kHalfSentence = "16-bit floats: three decimal digits, up to 65,504.";
constexpr std::string_view kNvfp4Sentence =
    "4-bit floats with an 8-bit float scale per 16 weights, and one more scale for the tensor.";
constexpr std::string_view kTernarySentence =
    "BitNet b1.58: each weight is -1, 0 or +1 times the tensor's mean magnitude.";

Tier::Codecs only(const CodecPtr& codec)
{
    Tier::Codecs all;
    all.fill(codec);
    return all;
}

Tier::Codecs atEachBlockSize(CodecPtr (*make)(size_t))
{
    Tier::Codecs all;
    std::ranges::transform(kBlockSizes, all.begin(), make);
    return all;
}

std::string_view ggufPaceOf(const Tier& tier)
{
    const double bits = tier.nominalBits();
    if (bits >= 16)
        return bits > 16 ? "Slower than F16, in twice the memory." : "The speed and memory of the usual original.";
    return tier.isGrid() ? "Generates faster than F16, but may process prompts slower on a CPU. Saves memory."
                         : "Generates faster than F16. Saves memory.";
}

std::string_view onnxPaceOf(const Tier& tier)
{
    const double bits = tier.nominalBits();
    if (bits >= 16)
        return bits > 16 ? "The speed and memory of the usual original."
                         : "The same speed as fp32 on a CPU, or a little slower. Saves only download, unless it "
                           "computes in fp16 on a GPU.";
    if (tier.kind != Mainstream)
        return "The same speed as fp32. Saves only download, except in an embedding.";
    return bits >= 8 ? "Faster than fp32 with int8 activations, and then saves memory. With float ones, the same "
                       "speed, and saves only download."
                     : "About the speed of fp32 on long inputs. Short ones are faster with int8 activations, and "
                       "slower without. Saves memory, except in a convolution.";
}

} // namespace

// clang-format off
const Format& ggufFormat()
{
    using namespace codecs;
    static const Format format("GGUF", ggufPaceOf, {
        {"F32", Mainstream, OnRequest, kSingleSentence, only(f32()), 0, 0},
        {"F16", Mainstream, OnRequest, kHalfSentence, only(f16()), 1, 1},
        {"BF16", Mainstream, OnRequest, "16-bit floats with the range of F32 and two decimal digits.",
         only(bf16()), 30, 32},
        {"Q8_0", Mainstream, Always, "8-bit integers with a scale per 32 weights. Close to lossless.",
         only(q8Type0()), 8, 7},
        {"F8_E4M3", Niche, OnRequest, "8-bit floats, with one scale for the tensor.", only(f8E4M3()), 43, 42},
        {"Q6_K", Mainstream, Always, "6-bit integers with an 8-bit scale per 16 weights, in blocks of 256.",
         only(q6K()), 14, 18},
        {"Q5_1", Mainstream, OnRequest, "5-bit integers with a scale and an offset per 32 weights.",
         only(q5Type1()), 7, 9},
        {"Q5_K", Mainstream, Always, "5-bit integers with a 6-bit scale and minimum per 32 weights, in blocks of 256.",
         only(q5K()), 13, 17},
        {"Q5_0", Mainstream, OnRequest, "5-bit integers with a scale per 32 weights.",
         only(q5Type0()), 6, 8},
        {"Q4_1", Mainstream, OnRequest, "4-bit integers with a scale and an offset per 32 weights.",
         only(q4Type1()), 3, 3},
        {"Q4_K", Mainstream, Always, "4-bit integers with a 6-bit scale and minimum per 32 weights, in blocks of 256.",
         only(q4K()), 12, 15},
        {"IQ4_NL", Mainstream, OnRequest, "16 levels that crowd around zero, with a scale per 32 weights.",
         only(iq4Nl()), 20, 25},
        {"Q4_0", Mainstream, OnRequest, "4-bit integers with a scale per 32 weights.",
         only(q4Type0()), 2, 2},
        {"nvfp4", Niche, OnRequest, kNvfp4Sentence, only(nvfp4Blocks()), 40, 39, nvfp4Planes()},
        {"IQ4_XS", Mainstream, Always,
         "16 levels that crowd around zero, with a 6-bit scale per 32 weights, in blocks of 256.",
         only(iq4Xs()), 23, 30},
        {"MXFP4", Niche, OnRequest, "4-bit floats with a power-of-two scale per 32 weights.",
         only(mxfp4()), 39, 38},
        {"Q3_K", Mainstream, Always, "3-bit integers with a 6-bit scale per 16 weights, in blocks of 256.",
         only(q3K()), 11, 12},
        {"IQ3_S", Mainstream, OnRequest, "Runs of 4 weights from a grid of 512 points, with their signs.",
         only(iq3S()), 21, 26},
        {"IQ3_XXS", Mainstream, OnRequest, "Runs of 4 weights from a grid of 256 points, with their signs.",
         only(iq3Xxs()), 18, 23},
        {"Q2_K", Mainstream, Always, "2-bit integers with a 4-bit scale and minimum per 16 weights, in blocks of 256.",
         only(q2K()), 10, 10},
        {"IQ2_S", Mainstream, OnRequest, "Runs of 8 weights from a grid of 1,024 points, with their signs.",
         only(iq2S()), 22, 28},
        {"IQ2_XS", Mainstream, OnRequest, "Runs of 8 weights from a grid of 512 points, with their signs.",
         only(iq2Xs()), 17, 20},
        {"Q2_0", Niche, OnRequest, "The levels -1, 0, 1 and 2, with a scale per 64 weights. Lossless on ternary weights.",
         only(q2Type0()), 42, 41},
        {"IQ2_XXS", Mainstream, OnRequest, "Runs of 8 weights from a grid of 256 points, with their signs.",
         only(iq2Xxs()), 16, 19},
        {"TQ2_0", Drastic, OnRequest,
         "The best three levels for each 256 weights, in 2 bits. Lossless on ternary weights.",
         only(tq2()), 35, 37},
        {"IQ1_M", Mainstream, OnRequest, "Runs of 8 weights from a ternary grid, with a scale per 16.",
         only(iq1M()), 29, 31},
        {"TQ1_0", Drastic, OnRequest,
         "The best three levels for each 256 weights, five to a byte. Lossless on ternary weights.",
         only(tq1()), 34, 36},
        {"ternary", Drastic, Always, kTernarySentence, only(ternaryBlocks()), 34, 36, ternaryPlanes(), true},
        {"IQ1_S", Mainstream, OnRequest, "Runs of 8 weights from a ternary grid, with a scale per 32.",
         only(iq1S()), 19, 24},
        {"Q1_0", Drastic, OnRequest, "Each weight's sign, with a scale per 128 weights.", only(q1()), 41, 40},
    });
    return format;
}

const Format& onnxFormat()
{
    using namespace codecs;
    static const Format format("ONNX", onnxPaceOf, {
        {"fp32", Mainstream, Always, kSingleSentence, only(f32())},
        {"fp16", Mainstream, Always, kHalfSentence, only(f16())},
        {"q8", Mainstream, Always,
         "8-bit integers with a scale per output channel.",
         only(q8PerChannel())},
        {"q4z", Mainstream, Always, "4-bit integers in blocks, each with an fp16 scale and a zero point.",
         atEachBlockSize(q4ZeroPointPlanes)},
        {"q4", Mainstream, Always, "4-bit integers in blocks, each with an fp16 scale.", atEachBlockSize(q4Planes)},
        {"nvfp4", Niche, Always, kNvfp4Sentence, only(nvfp4Planes())},
        {"ternary", Drastic, Always, kTernarySentence, only(ternaryPlanes()), 0, 0, nullptr, true},
    });
    return format;
}
// clang-format on

std::array<const Format*, 2> allFormats()
{
    return {&ggufFormat(), &onnxFormat()};
}

} // namespace tierscope
