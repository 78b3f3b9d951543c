#include "model/calibration.h"

#include "base/bytes.h"
#include "base/hash.h"
#include "model/tile_reader.h"
#include "tiers/row_math.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace tierscope {
namespace {

// GPTQ error compensation overfits: it moves error into directions that are absent from the calibration data, and
// present in other text. So the Hessian's correlations are shrunk, and its diagonal is damped.
constexpr double kShrinkage = 0.92;
/// As a share of the median input's mean square.
constexpr double kDamping = 0.15;
/// The same for a tied head, whose errors count in every direction when its rows are looked up.
constexpr double kLookupDamping = 1;
/// With this many tokens for each direction, the correlations are halved.
constexpr double kTokensPerDirection = 2;
/// An expert's mean squares start from those of all experts, which count as this many tokens.
constexpr double kPooledTokens = 16;
/// Of the median. A few inputs are far larger, but only at the first token.
constexpr double kUsualPeak = 30;
/// Of the median. Only so much of an input is taken to move with the others, or their weights would be moved without
/// bound to make up for its error.
constexpr double kMostLeverage = 1e4;

constexpr size_t kFingerprintWeights = 256;
/// A quantised or fine-tuned copy of a model stays well above this, and another model near zero.
constexpr double kLeastSampleCosine = 0.6;
constexpr size_t kMostKeptBytes = size_t{128} << 20;

bool areAlike(std::span<const float> ours, std::span<const float> theirs)
{
    const auto dot = [](auto left, auto right) {
        return std::inner_product(left.begin(), left.end(), right.begin(), 0.0, std::plus(), std::multiplies<double>());
    };
    return ours.size() == theirs.size()
        && dot(ours, theirs) >= kLeastSampleCosine * std::sqrt(dot(ours, ours) * dot(theirs, theirs));
}

std::vector<double> meanSquaresFor(size_t expert, std::span<const float> all, std::span<const float> counts)
{
    const size_t columns = all.size() / counts.size();
    if (counts.size() == 1)
        return {all.begin(), all.end()};
    const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
    std::vector<double> squares(columns);
    for (size_t each = 0; each < counts.size(); ++each) {
        const double tokens = counts[each] * (kPooledTokens / total + (each == expert ? 1 : 0));
        for (size_t column = 0; column < columns; ++column)
            squares[column] += all[each * columns + column] * tokens / (counts[expert] + kPooledTokens);
    }
    return squares;
}

std::vector<float> factorsOf(const ImportanceFile::Input& input, size_t expert, size_t rows)
{
    const size_t rowBytes = input.factors.codec->rowBytes(input.directions)[0];
    std::vector<uint8_t> bytes(rows * rowBytes);
    input.factors.bytes.read(expert % input.copies * input.columns * rowBytes, bytes.size(), bytes.data());
    std::vector<float> factors(rows * input.directions);
    input.factors.codec->decode({bytes.data()}, {rows, input.directions}, 1, factors.data());
    return factors;
}

double medianAboveZero(std::vector<double> values)
{
    std::erase(values, 0);
    const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
    std::ranges::nth_element(values, middle);
    return values.empty() ? 1 : *middle;
}

double usualTraceOf(const std::vector<double>& squares, bool isLookedUp)
{
    const double median = medianAboveZero(squares);
    double trace = 0;
    for (const double square : squares)
        trace += (std::min(square / median, kUsualPeak) + (isLookedUp ? kLookupDamping : kDamping)) * median;
    return trace;
}

} // namespace

std::vector<float> weightSample(const Tensor& tensor)
{
    std::vector<float> sample;
    const size_t rows = std::min(divideUp(kFingerprintWeights, tensor.extents.columns), tensor.rowsPerExpert());
    TileReader().forEachPiece(tensor, {(tensor.rowsPerExpert() - rows) / 2, rows}, [&](const Piece& piece) {
        for (size_t at = 0; at < piece.extents.weights() && sample.size() < kFingerprintWeights; ++at)
            sample.push_back(std::isfinite(piece.values[at]) ? piece.values[at] : 0);
    });
    return sample;
}

Calibration::Calibration(const ImportanceFile& source, size_t tensors)
    : m_file(source.file)
    , m_inputs(source.inputs)
    , m_tensors(tensors)
{
}

void Calibration::bind(size_t index, const Tensor& tensor, const ImportanceFile::Entry& entry)
{
    const auto isSound = [](float value) { return std::isfinite(value) && value >= 0; };
    if (!std::ranges::all_of(entry.values, isSound) || !std::ranges::all_of(entry.counts, isSound)
        || !std::ranges::all_of(entry.roundingNoise, isSound)
        || !std::isfinite(largestMagnitude(entry.sample.data(), entry.sample.size())))
        failOn(m_file->location(), fmt::format("the entry for {} holds negative, NaN or infinite values", tensor.id));
    const auto failAsForeign = [&](const std::string& cause) {
        failOn(m_file->location(), fmt::format("this calibration is another model's: tensor {} {}", tensor.id, cause));
    };
    const size_t columns = tensor.extents.columns;
    const size_t rows = entry.counts.empty() ? std::max<size_t>(entry.values.size() / columns, 1) : entry.counts.size();
    if (entry.values.size() != rows * columns)
        failAsForeign(fmt::format("has {} inputs here, and {} there", columns, entry.values.size() / rows));
    if (rows != 1 && rows != tensor.experts)
        failAsForeign(fmt::format("has {} experts here, and {} there", tensor.experts, rows));
    if (!entry.input || !tensor.isDecodable())
        return;
    if (!areAlike(weightSample(tensor), entry.sample))
        failAsForeign("had other weights when it was made");
    if (const auto& input = m_inputs[*entry.input];
        input.columns != columns || (input.copies != 1 && input.copies != rows))
        failOn(m_file->location(), fmt::format("the directions for {} do not have the shape of its sums", tensor.id));
    if (*std::ranges::max_element(entry.values) == 0)
        return;
    const bool isLookedUp = tensor.role == Role::Embedding;
    const auto busiest = static_cast<size_t>(std::ranges::max_element(entry.counts) - entry.counts.begin());
    m_tensors[index] = Bound{*entry.input, entry.counts, isLookedUp, entry.roundingNoise,
                             usualTraceOf(meanSquaresFor(busiest, entry.values, entry.counts), isLookedUp)};
}

double Calibration::roundingNoise(size_t tensor, bool isWide) const
{
    const std::optional<Bound>& bound = m_tensors[tensor];
    return bound && !bound->roundingNoise.empty() ? bound->roundingNoise[isWide ? 1 : 0] : 0;
}

double Calibration::usualTrace(size_t tensor) const
{
    const std::optional<Bound>& bound = m_tensors[tensor];
    return bound ? bound->usualTrace : 0;
}

uint64_t Calibration::fingerprint(size_t tensor) const
{
    const std::optional<Bound>& bound = m_tensors[tensor];
    return bound
        ? hashBytes(bound->counts.data(), bound->counts.size() * sizeof(float), m_inputs[bound->input].fingerprint)
        : 0;
}

bool Calibration::isThin(size_t tensor) const
{
    const std::optional<Bound>& bound = m_tensors[tensor];
    return bound
        && std::accumulate(bound->counts.begin(), bound->counts.end(), 0.0)
        < 2 * kTokensPerDirection * static_cast<double>(m_inputs[bound->input].directions);
}

bool Calibration::isNarrow(size_t tensor) const
{
    constexpr size_t sampledRows = 64;
    constexpr size_t handful = 16;
    const std::optional<Bound>& bound = m_tensors[tensor];
    if (!bound)
        return false;
    const ImportanceFile::Input& input = m_inputs[bound->input];
    const std::vector<float> factors = factorsOf(input, 0, std::min(sampledRows, input.columns));
    // The directions are found one by one, so each has only what those before it left.
    std::array<double, 2> energies{};
    for (size_t at = 0; at < factors.size(); ++at)
        energies[at % input.directions < handful ? 0 : 1] += factors[at] * factors[at];
    return input.columns >= sampledRows && energies[0] > 200 * energies[1];
}

Covariance Calibration::covarianceOf(const Bound& bound, size_t expert, std::span<const float> meanSquares) const
{
    const auto& [factors, directions, columns, copies, fingerprint] = m_inputs[bound.input];
    const std::vector<double> squares = meanSquaresFor(expert, meanSquares, bound.counts);
    Covariance covariance{std::vector<float>(columns), directions, factorsOf(m_inputs[bound.input], expert, columns),
                          medianAboveZero(squares)};

    const double tokens =
        copies > 1 ? bound.counts[expert] : std::accumulate(bound.counts.begin(), bound.counts.end(), 0.0);
    const double shrinkage = kShrinkage * tokens / (tokens + kTokensPerDirection * static_cast<double>(directions));
    const double damping = bound.isLookedUp ? kLookupDamping : kDamping;
    for (size_t column = 0; column < columns; ++column) {
        const std::span row(&covariance.factors[column * directions], directions);
        const double square = std::min(squares[column] / covariance.scale, 1e12);
        const double explained = std::inner_product(row.begin(), row.end(), row.begin(), 0.0F);
        // Rounding can take a row past the whole.
        const double share = shrinkage / std::max(explained, 1.0) * kMostLeverage / std::max(square, kMostLeverage);
        const auto factor = static_cast<float>(std::sqrt(square * share));
        for (float& value : row)
            value *= factor;
        covariance.diagonal[column] = static_cast<float>(square * (1 - share * explained) + damping);
    }
    covariance.usualTrace = usualTraceOf(squares, bound.isLookedUp);
    return covariance;
}

std::shared_ptr<Calibration::Kept> Calibration::placeFor(const std::tuple<size_t, size_t, bool>& key) const
{
    const std::scoped_lock lock(m_mutex);
    if (const auto found = std::ranges::find(m_kept, key, &Kept::key); found != m_kept.end()) {
        m_kept.splice(m_kept.begin(), m_kept, found);
        return m_kept.front();
    }
    // The two latest may be between two pieces of their tensors.
    size_t seen = 0;
    size_t bytes = 0;
    m_kept.remove_if([&](const std::shared_ptr<Kept>& kept) {
        bytes += kept->isMade ? kept->feedback->bytes() : 0;
        ++seen;
        return seen > 64 || (seen > 2 && bytes > kMostKeptBytes && kept.use_count() == 1);
    });
    m_kept.emplace_front(std::make_shared<Kept>())->key = key;
    return m_kept.front();
}

std::shared_ptr<const Feedback> Calibration::feedback(size_t tensor, size_t expert,
                                                      std::span<const float> meanSquares) const
{
    const Bound& bound = m_tensors[tensor].value(); // NOLINT(bugprone-unchecked-optional-access): it throws
    expert %= bound.counts.size();
    const std::shared_ptr<Kept> kept = placeFor({bound.input, expert, bound.isLookedUp});
    const std::scoped_lock lock(kept->making);
    if (!kept->isMade) {
        kept->feedback = std::make_unique<Feedback>(covarianceOf(bound, expert, meanSquares));
        kept->isMade = true;
    }
    return {kept, kept->feedback.get()};
}

} // namespace tierscope
