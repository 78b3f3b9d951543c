#include "core/checks.h"
#include "core/weights.h"
#include "tiers/codecs/codecs.h"
#include "tiers/codecs/row_levels.h"
#include "tiers/feedback.h"

using namespace tierscope;
using namespace tierscope::testing;

class FeedbackTest : public ::testing::Test {
protected:
    /// Inputs of uneven sizes, nine tenths of which lie along a few directions.
    static Covariance correlated(size_t inputs, size_t directions = 32)
    {
        Covariance covariance{importanceRow(inputs), directions, gaussian(inputs * directions, 1, 5)};
        for (size_t at = 0; at < covariance.factors.size(); ++at)
            covariance.factors[at] *=
                std::sqrt(9 * covariance.diagonal[at / directions] / static_cast<float>(directions));
        return covariance;
    }

    static double entryOf(const Covariance& covariance, size_t row, size_t column)
    {
        double sum = row == column ? covariance.diagonal[row] : 0;
        for (size_t at = 0; at < covariance.directions; ++at)
            sum += double{covariance.factors[row * covariance.directions + at]}
                * covariance.factors[column * covariance.directions + at];
        return sum;
    }

    static double outputError(const Covariance& covariance, const Values& values, Values decoded)
    {
        std::ranges::transform(decoded, values, decoded.begin(), std::minus());
        return covariance.energyOf(decoded.data(), values.size() / covariance.inputs());
    }

    static Values meanSquaresOf(const Covariance& covariance)
    {
        Values squares(covariance.inputs());
        for (size_t input = 0; input < squares.size(); ++input)
            squares[input] = covariance.meanSquare(input);
        return squares;
    }
};

TEST_F(FeedbackTest, energyIsTheQuadraticForm)
{
    const Covariance covariance = correlated(45, 48);
    const Values values = gaussian(size_t{13} * 45, 1);
    double expected = 0;
    for (size_t at = 0; at < values.size(); ++at) {
        for (size_t other = 0; other < 45; ++other)
            expected += values[at] * entryOf(covariance, at % 45, other) * values[at - at % 45 + other];
    }
    onEveryTarget([&](const std::string&) {
        ASSERT_TRUE(std::abs(covariance.energyOf(values.data(), 13) / expected - 1) < 1e-5);
    });
}

// The textbook form, in doubles: invert H, and after each weight eliminate it from the inverse.
TEST_F(FeedbackTest, codesAreThoseOfGptq)
{
    constexpr size_t columns = 150;
    constexpr size_t rows = 11;
    const Feedback feedback(correlated(columns));
    std::vector<std::vector<double>> inverse(columns, std::vector<double>(columns));
    for (size_t at = 0; at < columns * columns; ++at)
        inverse[at / columns][at % columns] = entryOf(feedback.covariance(), at / columns, at % columns);
    const auto eliminate = [&](size_t pivot, bool inverts) {
        const std::vector<double> line = inverse[pivot];
        for (size_t row = 0; row < columns; ++row) {
            const double share = inverse[row][pivot] / line[pivot];
            for (size_t column = 0; column < columns; ++column)
                inverse[row][column] =
                    row == pivot ? line[column] / line[pivot] : inverse[row][column] - share * line[column];
            if (inverts)
                inverse[row][pivot] = row == pivot ? 1 / line[pivot] : -share;
        }
    };
    for (size_t pivot = 0; pivot < columns; ++pivot)
        eliminate(pivot, true);

    // Shifts are bounded by each row's largest weight, so the last one to be rounded is made huge.
    Values values = gaussian(rows * columns, 3);
    const FeedbackSchedule::Step& last = feedback.schedule(32).steps.back();
    size_t lastColumn = 0;
    for (const size_t place : last.order)
        lastColumn = last.group * 32 + place < columns ? last.group * 32 + place : lastColumn;
    for (size_t row = 0; row < rows; ++row)
        values[row * columns + lastColumn] = 1000;
    std::vector<double> moved(values.begin(), values.end());
    std::vector<int8_t> expected(values.size());
    for (const FeedbackSchedule::Step& step : feedback.schedule(32).steps) {
        for (const size_t place : step.order) {
            const size_t column = step.group * 32 + place;
            for (size_t row = 0; row < rows && column < columns; ++row) {
                const double level = std::clamp(std::round(moved[row * columns + column]), -7.0, 7.0);
                const double error = (moved[row * columns + column] - level) / inverse[column][column];
                expected[row * columns + column] = static_cast<int8_t>(level);
                for (size_t other = 0; other < columns; ++other)
                    moved[row * columns + other] -= error * inverse[column][other];
            }
            if (column < columns)
                eliminate(column, false);
        }
    }
    onEveryTarget([&](const std::string&) {
        std::vector<int8_t> levels(values.size());
        roundRowsWithFeedback(values.data(), {rows, columns}, Values(rows, 1), 7, Feedback(feedback.covariance()),
                              levels.data());
        ASSERT_EQ(levels, expected);
    });
}

TEST_F(FeedbackTest, everyCodecGains)
{
    const Feedback feedback(correlated(512));
    const Covariance& covariance = feedback.covariance();
    const Values values = gaussian(size_t{21} * 512, 0.02F);
    const Values importance = meanSquaresOf(covariance);
    for (const auto& [key, codec] : ownCodecs()) {
        const RoundTrip plain = throughCodec(*codec, values, 512, importance);
        const RoundTrip fed = throughCodec(*codec, values, 512, importance, &feedback);
        const double share =
            outputError(covariance, values, fed.decoded) / outputError(covariance, values, plain.decoded);
        ASSERT_TRUE(codec->traits().takesFeedback ? share < 0.55 : fed.bytes == plain.bytes)
            << fmt::format("{}: {}", key, share);
    }
}

TEST_F(FeedbackTest, bytesDependOnNeitherTheTargetNorTheOtherRows)
{
    const Values values = gaussian(size_t{19} * 512, 0.05F);
    onEveryTarget([&](const std::string& target) {
        const Feedback feedback(correlated(512));
        uint64_t hash = 0;
        for (const auto& [key, codec] : ownCodecs()) {
            const RoundTrip together = throughCodec(*codec, values, 512, {}, &feedback);
            hash = hashBytes(together.bytes.data(), together.bytes.size(), hash);
            const Values last(values.end() - 512, values.end());
            if (codec->traits().tensorScale == Codec::TensorScale::None) {
                ASSERT_TRUE(std::ranges::equal(throughCodec(*codec, last, 512, {}, &feedback).decoded,
                                               std::span(together.decoded).last(512)))
                    << key;
            }
        }
        if (hasFusedMultiplyAdd(target)) {
            ASSERT_EQ(fmt::format("{:x}", hash), "c1f4e858f7d81f9") << target;
        }
    });
}

TEST_F(FeedbackTest, awkwardRowsStayFiniteAndGiveTheRecordedBytes)
{
    const Feedback feedback(correlated(512));
    uint64_t hash = 0;
    for (const auto& [key, codec] : ownCodecs()) {
        for (const auto& [name, row] : awkwardRows()) {
            const RoundTrip trip = throughCodec(*codec, row, 512, {}, &feedback);
            ASSERT_TRUE(name.ends_with("zeros") ? trip.squaredError == 0 : trip.relativeError < 3)
                << fmt::format("{}, {}: {}", key, name, trip.relativeError);
            hash = hashBytes(trip.bytes.data(), trip.bytes.size(), hash);
        }
    }
    if (hasFusedMultiplyAdd(simdTargetName())) {
        ASSERT_EQ(fmt::format("{:x}", hash), "d67ae2c8c6165075");
    }
}

TEST_F(FeedbackTest, planarCodecsTakeEveryRowLength)
{
    for (size_t columns = 1; columns <= 70; ++columns) {
        const Feedback feedback(correlated(columns, 16));
        const Values values = gaussian(40 * columns, 1);
        for (const Tier* tier : onnxFormat().tiers()) {
            const auto errorWith = [&](const Feedback* used) {
                return outputError(
                    feedback.covariance(), values,
                    throughCodec(*tier->codec(), values, columns, meanSquaresOf(feedback.covariance()), used).decoded);
            };
            ASSERT_TRUE(errorWith(&feedback) <= 1.3 * errorWith(nullptr) + 1e-4)
                << fmt::format("{} x {}", tier->name, columns);
        }
    }
}

TEST_F(FeedbackTest, weightsOnAGridStayOnIt)
{
    const Feedback feedback(correlated(512));
    Values values = gaussian(size_t{16} * 512, 1.9F);
    for (float& value : values)
        value = std::clamp(std::round(value), -7.0F, 7.0F) * 0.0137F;
    ASSERT_TRUE(throughCodec(*codecs::q4Type0(), values, 512, {}, &feedback).relativeError < 0.001);
}
