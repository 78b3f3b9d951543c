#include "eval/scoring/sample_scores.h"

#include "base/text.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tierscope {
namespace {

using Values = std::span<const float>;

/// Every pair of these is compared.
constexpr size_t kMostNeighbours = 600;

double dotOf(Values left, Values right)
{
    return std::inner_product(left.begin(), left.end(), right.begin(), 0.0, std::plus(), std::multiplies<double>());
}

size_t topOf(Values values)
{
    return static_cast<size_t>(std::ranges::max_element(values) - values.begin());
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

std::vector<size_t> nearestNeighbours(std::span<const std::vector<float>> embeddings)
{
    std::vector<double> norms;
    norms.reserve(embeddings.size());
    for (const std::vector<float>& each : embeddings)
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

double neighbourAgreement(const ArrayOutputs& theirs, const ArrayOutputs& ours)
{
    const size_t count = std::min(theirs.arrays.size(), kMostNeighbours);
    const std::vector<size_t> before = nearestNeighbours(std::span(theirs.arrays).first(count));
    const std::vector<size_t> after = nearestNeighbours(std::span(ours.arrays).first(count));
    const double same =
        std::inner_product(before.begin(), before.end(), after.begin(), 0.0, std::plus(), std::equal_to());
    return count < 3 ? NAN : same / static_cast<double>(count);
}

/// The fewest words to put in, take out or replace.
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

} // namespace

CosineScores scoreEmbeddings(const ArrayOutputs& theirs, const ArrayOutputs& ours,
                             const std::vector<std::string>& names)
{
    CosineScores scores{theirs.arrays.size()};
    double sameTops = 0;
    for (size_t index = 0; index < scores.passages; ++index) {
        const std::vector<float>& left = theirs.arrays[index];
        const std::vector<float>& right = ours.arrays[index];
        const double norms = std::sqrt(dotOf(left, left) * dotOf(right, right));
        const double cosine = left == right ? 1 : dotOf(left, right) / std::max(norms, 1e-300);
        scores.mean += cosine;
        scores.least = std::min(scores.least, cosine);
        scores.moved.push_back({printable(names.at(index)), 1 - cosine});
        sameTops += topOf(left) == topOf(right) ? 1 : 0;
    }
    scores.mean /= static_cast<double>(scores.passages);
    if (theirs.kind == ArrayOutputs::kChoices)
        scores.sameTop = sameTops / static_cast<double>(scores.passages);
    else
        scores.sameNeighbour = neighbourAgreement(theirs, ours);

    return scores;
}

NoiseScores scoreTensors(const ArrayOutputs& theirs, const ArrayOutputs& ours)
{
    NoiseScores scores;
    for (size_t index = 0; index < theirs.arrays.size(); ++index) {
        const double signal = dotOf(theirs.arrays[index], theirs.arrays[index]);
        std::vector<float> noise = ours.arrays[index];
        std::ranges::transform(noise, theirs.arrays[index], noise.begin(), std::minus());
        if (signal == 0)
            continue;
        ++scores.outputs;
        const double ratio = dotOf(noise, noise) / signal;
        scores.mean += ratio;
        scores.worst = std::max(scores.worst, ratio);
        if (scores.moved.empty() || scores.moved.back().input != theirs.texts.at(index))
            scores.moved.push_back({theirs.texts.at(index)});
        scores.moved.back().damage = std::max(scores.moved.back().damage, ratio);
    }
    scores.mean /= static_cast<double>(scores.outputs);

    return scores;
}

ClassScores scoreClasses(const ArrayOutputs& theirs, const ArrayOutputs& ours)
{
    ClassScores scores{.samples = theirs.arrays.size() / 2, .accuracy = 0, .baselineAccuracy = 0};
    for (size_t at = 0; at < 2 * scores.samples; at += 2) {
        const size_t before = topOf(theirs.arrays[at]);
        const size_t after = topOf(ours.arrays[at]);
        const double divergence = divergenceOfLogits(theirs.arrays[at], ours.arrays[at]);
        scores.sameTop += before == after ? 1 : 0;
        scores.divergence += divergence;
        scores.moved.push_back({theirs.texts.at(at), divergence, theirs.texts.at(at + 1), ours.texts.at(at + 1)});
        if (const float label = theirs.arrays[at + 1].at(0); label >= 0) {
            ++scores.labelled;
            scores.baselineAccuracy += before == static_cast<size_t>(label) ? 1 : 0;
            scores.accuracy += after == static_cast<size_t>(label) ? 1 : 0;
        }
    }
    for (double* sum : {&scores.sameTop, &scores.divergence})
        *sum /= static_cast<double>(scores.samples);
    for (double* sum : {&scores.accuracy, &scores.baselineAccuracy})
        *sum = scores.labelled > 0 ? *sum / static_cast<double>(scores.labelled) : NAN;

    return scores;
}

WrittenScores scoreWritten(const ArrayOutputs& theirs, const ArrayOutputs& ours, bool isSpeech)
{
    WrittenScores scores{theirs.arrays.size() / 3};
    size_t words = 0;
    size_t edits = 0;
    for (size_t at = 0; at < 3 * scores.samples; at += 3) {
        const Values before = theirs.arrays[at + 2];
        const Values after = ours.arrays[at + 2];
        const size_t steps = before.size() - theirs.arrays[at + 1].size();
        double divergence = 0;
        for (size_t step = 0; step < steps; ++step) {
            const size_t width = before.size() / steps;
            const Values left = before.subspan(step * width, width);
            const Values right = after.subspan(step * width, width);
            divergence += divergenceOfLogits(left, right);
            scores.sameTop += topOf(left.first(width - 1)) == topOf(right.first(width - 1)) ? 1 : 0;
        }
        scores.tokens += steps;
        scores.divergence += divergence;
        scores.moved.push_back({theirs.texts.at(at), divergence / static_cast<double>(steps), theirs.texts.at(at + 1),
                                ours.texts.at(at + 1)});
        const std::vector<std::string> right = wordsOf(theirs.texts.at(at + 2));
        words += right.size();
        edits += wordEdits(right, wordsOf(ours.texts.at(at + 2)));
    }
    scores.divergence /= static_cast<double>(scores.tokens);
    scores.sameTop /= static_cast<double>(scores.tokens);
    if (isSpeech)
        scores.wordErrorRate = static_cast<double>(edits) / static_cast<double>(std::max<size_t>(words, 1));

    return scores;
}

} // namespace tierscope
