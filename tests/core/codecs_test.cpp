#include "core/checks.h"
#include "core/weights.h"
#include "tiers/codecs/codecs.h"

using namespace tierscope;
using namespace tierscope::testing;

// Bounded from both sides, which also catches a result that is too good to be true.
TEST(CodecsTest, gaussianErrorIsInItsBand)
{
    const std::map<std::string, double> expected{
        {"F32", 0},          {"F16", 0.00021},         {"BF16", 0.00166},        {"Q8_0", 0.0053},
        {"F8_E4M3", 0.0265}, {"Q2_0", 0.345},          {"Q6_K", 0.0174},         {"Q5_1", 0.0341},
        {"Q5_K", 0.0350},    {"Q5_0", 0.0402},         {"Q4_1", 0.0740},         {"Q4_K", 0.0703},
        {"IQ4_NL", 0.0740},  {"Q4_0", 0.0815},         {"NVFP4", 0.0820},        {"IQ4_XS", 0.0745},
        {"MXFP4", 0.111},    {"Q3_K", 0.145},          {"Q2_K", 0.267},          {"IQ3_S", 0.131},
        {"IQ3_XXS", 0.176},  {"IQ2_S", 0.240},         {"IQ2_XS", 0.285},        {"IQ2_XXS", 0.330},
        {"IQ1_M", 0.423},    {"IQ1_S", 0.457},         {"TQ2_0", 0.434},         {"TQ1_0", 0.434},
        {"ternary", 0.512},  {"Q1_0", 0.598},          {"q8", 0.0076},           {"q4/16", 0.0715},
        {"q4/32", 0.0805},   {"q4/64", 0.0880},        {"q4/128", 0.0940},       {"q4/256", 0.0990},
        {"q4z/16", 0.0640},  {"q4z/32", 0.0755},       {"q4z/64", 0.0850},       {"q4z/128", 0.0925},
        {"q4z/256", 0.0980}, {"nvfp4 planes", 0.0820}, {"ternary planes", 0.512}};
    ASSERT_EQ(ownCodecs().size(), expected.size());
    const Values values = gaussian(size_t{37} * 1024, 0.02F);
    onEveryTarget([&](const std::string& target) {
        for (const auto& [key, codec] : ownCodecs()) {
            const double error = throughCodec(*codec, values, 1024).relativeError;
            ASSERT_TRUE(std::abs(error - expected.at(key)) <= 0.04 * expected.at(key))
                << fmt::format("{} on {}: {}", key, target, error);
        }
    });
}

// A change here must raise kCodecVersion, or caches would keep the old figures.
TEST(CodecsTest, targetsWithFmaGiveTheRecordedBytes)
{
    Values values = gaussian(size_t{21} * 512, 0.05F);
    for (const auto& [name, row] : awkwardRows())
        values.insert(values.end(), row.begin(), row.end());
    ASSERT_EQ(kCodecVersion, 5);
    onEveryTarget([&](const std::string& target) {
        uint64_t hash = 0;
        for (const auto& [key, codec] : ownCodecs()) {
            for (const Values& importance : {Values(), importanceRow(512)}) {
                for (const size_t rows : {size_t{21}, values.size() / 512}) {
                    const RoundTrip trip = throughCodec(
                        *codec, {values.begin(), values.begin() + static_cast<ptrdiff_t>(rows * 512)}, 512, importance);
                    hash = hashBytes(trip.bytes.data(), trip.bytes.size(), hash);
                }
            }
        }
        if (hasFusedMultiplyAdd(target)) {
            ASSERT_EQ(fmt::format("{:x}", hash), "b0b844478e6e6d67") << target;
        }
    });
}

TEST(CodecsTest, rowsEncodeAloneAsTheyDoTogether)
{
    const Values values = gaussian(size_t{19} * 256, 1);
    onEveryTarget([&](const std::string&) {
        for (const auto& [key, codec] : ownCodecs()) {
            if (codec->traits().tensorScale != Codec::TensorScale::None)
                continue;
            const Values together = throughCodec(*codec, values, 256, importanceRow(256)).decoded;
            for (ptrdiff_t start = 0; start < std::ssize(values); start += 256) {
                const Values alone =
                    throughCodec(*codec, {&values[start], &values[start] + 256}, 256, importanceRow(256)).decoded;
                ASSERT_TRUE(std::equal(alone.begin(), alone.end(), together.begin() + start)) << key;
            }
        }
    });
}

TEST(CodecsTest, awkwardRowsStayFiniteAndClose)
{
    onEveryTarget([](const std::string& target) {
        for (const auto& [key, codec] : ownCodecs()) {
            for (const auto& [name, row] : awkwardRows()) {
                for (const Values& importance : {Values(), Values(512, 0), Values(512, 1e30F)}) {
                    const RoundTrip trip = throughCodec(*codec, row, 512, importance);
                    const std::string where = fmt::format("{}, {} on {}: {}", key, name, target, trip.relativeError);
                    ASSERT_TRUE(std::ranges::all_of(trip.decoded, [](float value) { return std::isfinite(value); }))
                        << where;
                    if (name.ends_with("zeros"))
                        ASSERT_TRUE(trip.squaredError == 0) << where;
                    else
                        ASSERT_TRUE(trip.relativeError <= 1.000001) << where;
                    const bool lacksZeroOrFineScale = key.starts_with("IQ4") || key == "MXFP4";
                    const bool hasFewLevels = key.starts_with("ternary") || key == "Q1_0";
                    // No grid holds a zero, and a lone value shares its scale with up to 31 others.
                    const double most = codec->traits().isGrid ? 0.8 : lacksZeroOrFineScale ? 0.15 : 0.012;
                    if (name.ends_with("constant") || (!hasFewLevels && (name == "outlier" || name == "lone value"))) {
                        ASSERT_TRUE(trip.relativeError < most) << where;
                    }
                }
            }
        }
    });
}

TEST(CodecsTest, planarCodecsTakeEveryRowLength)
{
    onEveryTarget([](const std::string&) {
        for (const Tier* tier : onnxFormat().tiers()) {
            for (size_t columns = 1; columns <= 70; ++columns) {
                const RoundTrip trip =
                    throughCodec(*tier->codec(), gaussian(40 * columns, 1), columns, importanceRow(columns));
                ASSERT_TRUE(trip.relativeError < (tier->name == "ternary" ? 0.6 : 0.13))
                    << fmt::format("{} x {}", tier->name, columns);
            }
        }
    });
}

TEST(CodecsTest, importanceLowersTheWeightedError)
{
    const Values values = gaussian(size_t{32} * 1024, 0.02F);
    const Values importance = importanceRow(1024);
    for (const auto& [key, codec] : ownCodecs()) {
        RoundTrip plain = throughCodec(*codec, values, 1024);
        const RoundTrip steered = throughCodec(*codec, values, 1024, importance);
        plain.weightedError = 0;
        score(plain, values, importance);
        if (!codec->traits().takesFeedback || key == "Q8_0" || key == "q8" || key.starts_with("ternary"))
            ASSERT_TRUE(steered.bytes == plain.bytes) << key;
        else
            ASSERT_TRUE(steered.weightedError < 0.97 * plain.weightedError) << key;
    }
}

TEST(CodecsTest, ternaryFollowsBitNet)
{
    // The mean magnitude is 2, so the threshold is 1, and a weight exactly on it becomes zero.
    const Values pattern{1, -1, 1.25F, -1.25F, 0, 0.5F, 8, -3};
    const Values expected{0, 0, 2, -2, 0, 0, 2, -2};
    Values values;
    for (int copy = 0; copy < 32; ++copy)
        values.insert(values.end(), pattern.begin(), pattern.end());
    onEveryTarget([&](const std::string&) {
        for (const CodecPtr& codec : {codecs::ternaryBlocks(), codecs::ternaryPlanes()}) {
            const Values decoded = throughCodec(*codec, values, 256).decoded;
            for (size_t at = 0; at < decoded.size(); ++at)
                ASSERT_EQ(decoded[at], expected[at % 8]);
            ASSERT_EQ(codec->tensorScale({.count = 256, .zeros = 256}), 1.0F);
        }
    });
}

TEST(CodecsTest, tritBlocksAreLosslessOnTernaryWeights)
{
    Values values = gaussian(size_t{9} * 256, 1);
    for (size_t at = 0; at < values.size(); ++at)
        values[at] = std::clamp(std::round(values[at]), -1.0F, 1.0F) * (at < 512 ? 0.0371093750F : 1337);
    onEveryTarget([&](const std::string&) {
        for (const CodecPtr& codec : {codecs::tq1(), codecs::tq2(), codecs::q2Type0()}) {
            ASSERT_EQ(throughCodec(*codec, values, 256).decoded, values);
            ASSERT_EQ(throughCodec(*codec, values, 256, importanceRow(256)).decoded, values);
        }
    });
}

// As after quantisation-aware training: each 32 weights are one step times integers, which need not fill the range.
TEST(CodecsTest, weightsOnAGridStayOnIt)
{
    struct Case {
        const char* key;
        float spread;
        float lowest;
        float highest;
        float offset;
        double mostError;
    };
    // A K-quant's scales have 6 bits, so it only comes close.
    const std::vector<Case> cases{
        {"Q4_0", 1.9F, -7, 7, 0, 0},   {"Q4_0", 4, -8, 7, 0, 0},       {"Q4_0", 0.7F, -1, 1, 0, 0},
        {"Q5_0", 4, -16, 15, 0, 0},    {"Q5_0", 1.9F, -7, 7, 0, 0},    {"Q8_0", 1.9F, -7, 7, 0, 0},
        {"Q8_0", 15, -127, 127, 0, 0}, {"Q4_1", 1.9F, -7, 8, 0.3F, 0}, {"Q5_1", 4, -15, 16, 0.3F, 0},
        {"q4/32", 1.9F, -7, 7, 0, 0},  {"q4z/32", 2.5F, -4, 11, 0, 0}, {"Q4_K", 1.9F, -7, 7, 0, 0.025}};
    onEveryTarget([&](const std::string& target) {
        for (const Case& each : cases) {
            Values exact = gaussian(size_t{64} * 256, each.spread);
            const Values steps = gaussian(exact.size() / 32, 0.002F, 3);
            for (size_t at = 0; at < exact.size(); ++at)
                exact[at] = (std::clamp(std::round(exact[at]), each.lowest, each.highest) + each.offset)
                    * (0.015F + steps[at / 32]);
            for (const CodecPtr& source : {codecs::f32(), codecs::f16(), codecs::bf16()}) {
                const RoundTrip stored = throughCodec(*source, exact, 256);
                for (const Values& importance : {Values(), importanceRow(256)}) {
                    const double error =
                        throughCodec(*ownCodecs().at(each.key), stored.decoded, 256, importance).relativeError;
                    ASSERT_TRUE(error < each.mostError + 0.001 + 2.5 * stored.relativeError) << fmt::format(
                        "{} from {} on {}, spread {}: {}", each.key, source->traits().key, target, each.spread, error);
                }
            }
        }
    });
}

TEST(CodecsTest, twoLevelScaleKeepsSmallWeights)
{
    for (const CodecPtr& codec :
         {codecs::nvfp4Blocks(), codecs::nvfp4Planes(), codecs::narrowedToF16(codecs::nvfp4Planes())}) {
        const double large = throughCodec(*codec, gaussian(16384, 1), 256).relativeError;
        ASSERT_TRUE(std::abs(throughCodec(*codec, gaussian(16384, 1e-4F), 256).relativeError / large - 1) < 0.001);
    }
}

TEST(CodecsTest, eightBitFloatsKeepEveryCodeAndRoundToEven)
{
    const CodecPtr codec = codecs::f8E4M3();
    std::vector<uint8_t> codes(255);
    for (size_t code = 0; code < codes.size(); ++code)
        codes[code] = static_cast<uint8_t>(code == 0x7F ? 0 : code);
    Values values(codes.size());
    codec->decode({codes.data()}, {1, codes.size()}, 1, values.data());
    ASSERT_EQ(throughCodec(*codec, values, values.size()).bytes, codes);
    ASSERT_EQ(throughCodec(*codec, {448, 17, 19, -31, 0x1p-10F, 0x3p-10F}, 6).decoded,
              Values({448, 16, 20, -32, 0, 0x1p-8F}));
}

TEST(CodecsTest, floatsClipFiniteWeightsAndKeepTheOthers)
{
    const Values values{1e6F,         -3.4e38F, INFINITY,   -INFINITY,   NAN,        1 + 0x1p-11F,
                        1 + 0x3p-11F, 0x1p-25F, 0x1.1p-25F, 1 + 0x1p-8F, 1 + 0x3p-8F};
    onEveryTarget([&](const std::string&) {
        ASSERT_EQ(
            bitsOf(throughCodec(*codecs::f16(), values, values.size()).decoded),
            bitsOf({65504, -65504, INFINITY, -INFINITY, NAN, 1, 1 + 0x1p-9F, 0, 0x1p-24F, 1 + 0x1p-8F, 1 + 0x3p-8F}));
        ASSERT_EQ(bitsOf(throughCodec(*codecs::bf16(), values, values.size()).decoded),
                  bitsOf({999424, -0x1.FEp127F, INFINITY, -INFINITY, NAN, 1, 1, 0x1p-25F, 0x1.1p-25F, 1, 1 + 0x1p-6F}));
    });
}

TEST(CodecsTest, rowSumsMatchPlainArithmetic)
{
    onEveryTarget([](const std::string&) {
        for (const float deviation : {1.0F, 1e-30F, 1e30F}) {
            Values values = gaussian(1003, deviation);
            values[5] = values[1001] = 0;
            Statistics expected{1003, static_cast<uint64_t>(std::ranges::count(values, 0.0F)), 2};
            values[300] = NAN;
            values[1002] = -INFINITY;
            for (const double value : values) {
                if (std::isfinite(value))
                    expected += {.sumAbs = std::abs(value), .sumSquares = value * value, .peak = std::abs(value)};
            }
            Statistics found;
            std::array<double, 4> sizes{};
            surveyRow(values.data(), values.size(), found, sizes.data());
            ASSERT_EQ(std::tie(found.count, found.zeros, found.nonFinite, found.peak),
                      std::tie(expected.count, expected.zeros, expected.nonFinite, expected.peak));
            ASSERT_TRUE(std::abs(found.sumAbs / expected.sumAbs - 1) < 1e-6
                        && std::abs(found.sumSquares / expected.sumSquares - 1) < 1e-6);
            ASSERT_TRUE(std::isnan(largestMagnitude(values.data(), values.size())));
        }
    });
}
