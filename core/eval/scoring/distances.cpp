#include "eval/scoring/distances.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tierscope::distances {
namespace {

constexpr size_t kBoxFields = 6;

/// The surest first.
std::vector<Values> detectionsIn(Values boxes)
{
    std::vector<Values> found;
    for (size_t at = 0; at + kBoxFields <= boxes.size(); at += kBoxFields) {
        if (boxes[at + 1] >= 0.5F)
            found.push_back(boxes.subspan(at, kBoxFields));
    }
    std::ranges::stable_sort(found, std::greater(), [](Values box) { return box[1]; });
    return found;
}

double overlapOf(Values one, Values other)
{
    if (std::ranges::equal(one.subspan(2), other.subspan(2)))
        return 1;
    const auto shared = [&](size_t axis) {
        const auto end = [axis](Values box, double side) { return box[2 + axis] + side * box[4 + axis] / 2; };
        return std::max(std::min(end(one, 1), end(other, 1)) - std::max(end(one, -1), end(other, -1)), 0.0);
    };
    const double both = shared(0) * shared(1);
    return both > 0 ? both / (one[4] * one[5] + other[4] * other[5] - both) : 0;
}

} // namespace

double dotOf(Values left, Values right)
{
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0, std::plus(), std::multiplies<double>());
}

size_t topOf(Values values)
{
    return static_cast<size_t>(std::ranges::max_element(values) - values.begin());
}

double cosineOf(Values left, Values right)
{
    return std::ranges::equal(left, right)
        ? 1
        : dotOf(left, right) / std::max(std::sqrt(dotOf(left, left) * dotOf(right, right)), 1e-300);
}

double divergenceOfLogits(Values theirs, Values ours)
{
    const auto logTotal = [](Values logits) {
        const double top = logits[topOf(logits)];
        double total = 0;
        for (const float logit : logits)
            total += std::exp(logit - top);
        return top + std::log(total);
    };
    const double theirTotal = logTotal(theirs);
    const double ourTotal = logTotal(ours);
    double divergence = 0;
    for (size_t at = 0; at < theirs.size(); ++at)
        divergence += std::exp(theirs[at] - theirTotal) * (theirs[at] - theirTotal - (ours[at] - ourTotal));
    return std::max(divergence, 0.0);
}

std::vector<size_t> nearestNeighbours(std::span<const Values> embeddings)
{
    std::vector<double> norms;
    norms.reserve(embeddings.size());
    for (const Values each : embeddings)
        norms.push_back(std::max(std::sqrt(dotOf(each, each)), 1e-150));
    std::vector<size_t> nearest(embeddings.size());
    std::vector<double> closest(embeddings.size(), -2);
    for (size_t one = 0; one < embeddings.size(); ++one) {
        for (size_t other = 0; other < one; ++other) {
            if (embeddings[one].size() != embeddings[other].size())
                continue;
            const double cosine = dotOf(embeddings[one], embeddings[other]) / (norms[one] * norms[other]);
            for (const auto& [from, to] : {std::pair(one, other), std::pair(other, one)}) {
                if (cosine > closest[from])
                    std::tie(closest[from], nearest[from]) = std::pair(cosine, to);
            }
        }
    }
    return nearest;
}

size_t wordEdits(const std::vector<std::string>& right, const std::vector<std::string>& heard)
{
    std::vector<size_t> edits(heard.size() + 1);
    std::iota(edits.begin(), edits.end(), 0);
    for (const std::string& word : right) {
        size_t diagonal = edits[0]++;
        for (size_t at = 1; at < edits.size(); ++at) {
            const size_t best =
                std::min({edits[at] + 1, edits[at - 1] + 1, diagonal + (word == heard[at - 1] ? 0 : 1)});
            diagonal = std::exchange(edits[at], best);
        }
    }
    return edits.back();
}

double rankAgreement(Values theirs, Values ours)
{
    double sum = 0;
    double pairs = 0;
    for (size_t one = 0; one < theirs.size(); ++one) {
        for (size_t other = 0; other < one; ++other, ++pairs) {
            const auto before = theirs[one] <=> theirs[other];
            const auto after = ours[one] <=> ours[other];
            sum += before == after ? 1 : std::is_eq(before) || std::is_eq(after) ? 0 : -1;
        }
    }
    return pairs > 0 ? sum / pairs : 1;
}

BoxMatch matchBoxes(Values theirs, Values ours)
{
    const std::vector<Values> wanted = detectionsIn(theirs);
    std::vector<Values> left = detectionsIn(ours);
    BoxMatch match{wanted.size(), left.size()};
    for (const Values box : wanted) {
        const auto fitOf = [box](Values other) { return other[0] == box[0] ? overlapOf(box, other) : 0; };
        if (const auto best = std::ranges::max_element(left, {}, fitOf); best != left.end() && fitOf(*best) >= 0.5) {
            ++match.matched;
            match.overlap += fitOf(*best);
            left.erase(best);
        }
    }
    return match;
}

/// Dynamic time warping, in which a diagonal step counts twice, so that every path has the same length.
double warpedDistance(Values theirs, Values ours, size_t bands)
{
    const size_t rows = theirs.size() / bands;
    const size_t columns = ours.size() / bands;
    std::vector<double> costs(columns + 1, INFINITY);
    for (size_t row = 0; row < rows; ++row) {
        double diagonal = row == 0 ? 0 : INFINITY;
        for (size_t column = 0; column < columns; ++column) {
            const Values frame = theirs.subspan(row * bands, bands);
            const float squares =
                std::transform_reduce(frame.begin(), frame.end(), &ours[column * bands], 0.0F, std::plus(),
                                      [](float one, float other) { return (one - other) * (one - other); });
            const double gap = std::sqrt(squares / static_cast<double>(bands));
            const double best = std::min(std::min(costs[column], costs[column + 1]) + gap, diagonal + 2 * gap);
            diagonal = std::exchange(costs[column + 1], best);
        }
    }
    return costs.back() / static_cast<double>(rows + columns);
}

} // namespace tierscope::distances
