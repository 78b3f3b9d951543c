// Each kind of model has one function here, which gives its figures with their names.
#include "eval/scoring/sample_scores.h"

#include "base/text.h"
#include "eval/scoring/distances.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tierscope {
namespace {

using distances::Values;
using ScoreFigure = SampleScores::Figure;

/// Every pair of these is compared.
constexpr size_t kMostNeighbours = 600;

double ratioOf(size_t part, size_t whole)
{
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : NAN;
}

double meanDamageOf(const std::vector<Moved>& moved)
{
    double sum = 0;
    for (const Moved& each : moved)
        sum += each.damage;
    return sum / static_cast<double>(moved.size());
}

ScoreFigure shareFigure(std::string_view key, std::string_view heading, double share)
{
    return {key, std::isnan(share) ? "" : heading, share, formatAgreement(share)};
}

ScoreFigure plainFigure(std::string_view key, std::string_view heading, double value)
{
    return {key, heading, value, formatFigure(value)};
}

ScoreFigure cosineFigure(std::string_view key, std::string_view heading, double cosine)
{
    return {key, heading, cosine, fmt::format("{:.5f}", cosine)};
}

class SampleScorer {
public:
    SampleScorer(const ArrayOutputs& theirs, const ArrayOutputs& ours, const Workload& workload,
                 const std::filesystem::path& model)
        : m_theirs(theirs)
        , m_ours(ours)
        , m_workload(workload)
        , m_model(model)
    {
    }

    /// With two poolings, each sample has an array for the mean and one for the first token.
    SampleScores embeddings(size_t poolings) const
    {
        const std::vector<Moved> moved = cosineDistances(0, poolings);
        const double mean = 1 - meanDamageOf(moved);
        SampleScores scores{"embeddings", "cosine distance", 1 - mean, moved,
                            countOf(moved.size(), m_workload.isWords() ? "passage" : "embedding")};
        scores.counts = {{"passages", moved.size()}};
        scores.figures = {
            cosineFigure("cosine", "Mean cosine", mean),
            cosineFigure("least_cosine", "Least cosine", 1 - std::ranges::max(moved, {}, &Moved::damage).damage),
            shareFigure("same_neighbour", "Same neighbour", neighbourAgreement(poolings)),
            {"same_top"}};
        if (poolings > 1) {
            const std::vector<Moved> first = cosineDistances(1, poolings);
            scores.figures.push_back(cosineFigure("first_token_cosine", "First-token cosine", 1 - meanDamageOf(first)));
            if (meanDamageOf(first) > scores.damage)
                std::tie(scores.damage, scores.moved) = std::pair(meanDamageOf(first), first);
        }
        scores.agreement = fmt::format("has a similarity of {:.4f} to the original", 1 - scores.damage);
        return scores;
    }

    SampleScores choices() const
    {
        SampleScores scores = embeddings(1);
        size_t same = 0;
        for (size_t at = 0; at < scores.moved.size(); ++at) {
            scores.moved[at].damage = distances::divergenceOfLogits(m_theirs.arrays[at], m_ours.arrays[at]);
            same += distances::topOf(m_theirs.arrays[at]) == distances::topOf(m_ours.arrays[at]) ? 1 : 0;
        }
        scores.figures = {
            {"cosine", "", scores.figures[0].value}, {"least_cosine", "", scores.figures[1].value}, {"same_neighbour"}};
        addClassFigures(ratioOf(same, scores.moved.size()), scores);
        return scores;
    }

    SampleScores classes() const
    {
        SampleScores scores{"classes"};
        size_t same = 0;
        size_t labelled = 0;
        std::array<size_t, 2> right{};
        for (size_t at = 0; at < m_theirs.arrays.size(); at += 2) {
            const std::array tops{distances::topOf(m_theirs.arrays[at]), distances::topOf(m_ours.arrays[at])};
            same += tops[0] == tops[1] ? 1 : 0;
            scores.moved.push_back({m_theirs.texts.at(at),
                                    distances::divergenceOfLogits(m_theirs.arrays[at], m_ours.arrays[at]),
                                    m_theirs.texts.at(at + 1), m_ours.texts.at(at + 1)});
            const float label = m_theirs.arrays.at(at + 1).at(0);
            labelled += label >= 0 ? 1 : 0;
            for (size_t side = 0; side < 2; ++side)
                right[side] += static_cast<float>(tops[side]) == label ? 1 : 0;
        }
        scores.amount = countOf(scores.moved.size(), "file");
        scores.counts = {{"samples", scores.moved.size()}, {"labelled", labelled}};
        addClassFigures(ratioOf(same, scores.moved.size()), scores);
        scores.figures.push_back(shareFigure("accuracy", "Accuracy", ratioOf(right[1], labelled)));
        scores.figures.back().baseline = ratioOf(right[0], labelled);
        return scores;
    }

    SampleScores tensors() const
    {
        SampleScores scores{"outputs", "output noise"};
        size_t outputs = 0;
        for (size_t at = 0; at < m_theirs.arrays.size(); ++at) {
            const double signal = distances::dotOf(m_theirs.arrays[at], m_theirs.arrays[at]);
            std::vector<float> noise = m_ours.arrays[at];
            std::ranges::transform(noise, m_theirs.arrays[at], noise.begin(), std::minus());
            if (signal == 0)
                continue;
            ++outputs;
            const double ratio = distances::dotOf(noise, noise) / signal;
            scores.damage += ratio;
            if (scores.moved.empty() || scores.moved.back().input != m_theirs.texts.at(at))
                scores.moved.push_back({m_theirs.texts.at(at)});
            scores.moved.back().damage = std::max(scores.moved.back().damage, ratio);
        }
        if (outputs == 0)
            failOn(m_model, "on these inputs it gives no float output but zeros, so there is no signal to compare");
        scores.damage /= static_cast<double>(outputs);
        const auto decibels = [](std::string_view key, std::string_view heading, double ratio) {
            const double level = -10 * std::log10(ratio);
            return ScoreFigure{key, heading, level, ratio > 0 ? fmt::format("{:.1f} dB", level) : "no noise"};
        };
        scores.amount = countOf(outputs, "output");
        scores.counts = {{"outputs", outputs}};
        scores.figures = {
            decibels("snr_db", "Output SNR", scores.damage),
            decibels("worst_snr_db", "Worst SNR", std::ranges::max(scores.moved, {}, &Moved::damage).damage)};
        scores.agreement = fmt::format("moves the outputs by {:.2g}%", 100 * std::sqrt(scores.damage));
        return scores;
    }

    /// Labels are as written outputs, with each token's or frame's class in place of the tokens.
    SampleScores written(bool areLabels) const
    {
        const bool isSpeech = m_workload.kind == Workload::Kind::Audio;
        SampleScores scores{areLabels && !isSpeech ? "labels" : "written", "KL divergence"};
        StepScores all;
        size_t words = 0;
        size_t edits = 0;
        size_t same = 0;
        for (size_t at = 0; at < m_theirs.arrays.size(); at += 3) {
            const StepScores own = scoreSteps(m_theirs, m_ours, at / 3);
            all = {all.steps + own.steps, all.divergence + own.divergence, all.sameTops + own.sameTops};
            scores.moved.push_back({m_theirs.texts.at(at), own.divergence / static_cast<double>(own.steps),
                                    m_theirs.texts.at(at + 1), m_ours.texts.at(at + 1)});
            const std::vector<std::string> right = wordsOf(m_theirs.texts.at(at + 2));
            words += right.size();
            edits += distances::wordEdits(right, wordsOf(m_ours.texts.at(at + 2)));
            same += m_theirs.texts[at + 1] == m_ours.texts[at + 1] ? 1 : 0;
        }
        scores.damage = all.divergence / static_cast<double>(all.steps);
        scores.amount = countOf(scores.moved.size(), m_workload.isWords() ? "passage" : "file");
        scores.counts = {{"samples", scores.moved.size()}, {"tokens", all.steps}};
        const double sameTop = areLabels ? labelAgreement() : all.sameTops / static_cast<double>(all.steps);
        scores.figures = {plainFigure("kl_divergence", "KL divergence", scores.damage),
                          shareFigure("same_top", areLabels ? "Same label" : "Same top token", sameTop)};
        if (areLabels && !isSpeech) {
            scores.agreement = fmt::format("keeps {} of the labels that are not background", formatAgreement(sameTop));
            return scores;
        }
        const double errors = ratioOf(edits, std::max<size_t>(words, 1));
        scores.figures.insert(scores.figures.begin(),
                              {shareFigure("word_error_rate", "Word errors", errors),
                               shareFigure("same_output", "Same output", ratioOf(same, scores.moved.size()))});
        scores.agreement = fmt::format("changes {:.1f}% of the original's words", 100 * errors);
        return scores;
    }

    SampleScores rankings() const
    {
        SampleScores scores{"rankings", "score distance"};
        double agreement = 0;
        size_t same = 0;
        size_t pairs = 0;
        double spread = 0;
        for (const Search& search : m_workload.searches) {
            const std::vector<float> before = centredScores(m_theirs, pairs, search.passages.size());
            const std::vector<float> after = centredScores(m_ours, pairs, search.passages.size());
            const std::array tops{distances::topOf(before), distances::topOf(after)};
            pairs += search.passages.size();
            spread += distances::dotOf(before, before);
            agreement += distances::rankAgreement(before, after);
            same += tops[0] == tops[1] ? 1 : 0;
            scores.moved.push_back({printable(search.query), 1 - distances::cosineOf(before, after),
                                    printable(search.passages[tops[0]]), printable(search.passages[tops[1]])});
        }
        if (spread == 0)
            failOn(m_model, "it gives every passage the same score, so there is no ranking to compare");
        agreement /= static_cast<double>(scores.moved.size());
        scores.damage = meanDamageOf(scores.moved);
        scores.amount = fmt::format("{} of a query and a passage", countOf(pairs, "pair"));
        scores.counts = {{"queries", scores.moved.size()}, {"pairs", pairs}};
        scores.figures = {{"rank_agreement", "Rank agreement", agreement, fmt::format("{:.3f}", agreement)},
                          shareFigure("same_top", "Same first passage", ratioOf(same, scores.moved.size())),
                          plainFigure("score_distance", "Score distance", scores.damage)};
        scores.agreement = fmt::format("has a rank agreement of {:.3f} with the original", agreement);
        return scores;
    }

    SampleScores boxes() const
    {
        SampleScores scores{"boxes", "box distance"};
        distances::BoxMatch all;
        const auto distanceOf = [](const distances::BoxMatch& match) {
            return match.theirs + match.ours > 0
                ? 1 - 2 * match.overlap / static_cast<double>(match.theirs + match.ours)
                : 0;
        };
        for (size_t at = 0; at < m_theirs.arrays.size(); ++at) {
            const distances::BoxMatch own = distances::matchBoxes(m_theirs.arrays[at], m_ours.arrays[at]);
            all = {all.theirs + own.theirs, all.ours + own.ours, all.matched + own.matched, all.overlap + own.overlap};
            scores.moved.push_back({m_theirs.texts.at(2 * at), distanceOf(own), m_theirs.texts.at(2 * at + 1),
                                    m_ours.texts.at(2 * at + 1)});
        }
        if (all.theirs == 0)
            failOn(m_model, fmt::format("it detects nothing in {}, so there are no boxes to match", m_workload.name));
        const double matched = ratioOf(2 * all.matched, all.theirs + all.ours);
        scores.damage = distanceOf(all);
        scores.amount = countOf(scores.moved.size(), "file");
        scores.counts = {{"samples", scores.moved.size()}, {"boxes", all.theirs}};
        scores.figures = {shareFigure("boxes_matched", "Boxes matched", matched),
                          plainFigure("box_distance", "Box distance", scores.damage)};
        scores.agreement = fmt::format("matches {} of the original's boxes", formatAgreement(matched));
        return scores;
    }

    SampleScores speech() const
    {
        SampleScores scores{"speech", "spectral distance"};
        double stretch = 0;
        for (size_t at = 0; at < m_theirs.arrays.size(); ++at) {
            scores.moved.push_back(
                {m_theirs.texts.at(at),
                 distances::warpedDistance(m_theirs.arrays[at], m_ours.arrays[at], ArrayOutputs::kBands)});
            stretch += std::abs(ratioOf(m_ours.arrays[at].size(), m_theirs.arrays[at].size()) - 1);
        }
        scores.damage = meanDamageOf(scores.moved);
        scores.amount = countOf(scores.moved.size(), "utterance");
        scores.counts = {{"samples", scores.moved.size()}};
        scores.figures = {
            {"spectral_distance", "Spectral distance", scores.damage, fmt::format("{:.2f} dB", scores.damage)},
            shareFigure("length_change", "Length change", stretch / static_cast<double>(scores.moved.size()))};
        scores.agreement = fmt::format("is {:.2f} dB from the original's spectrum", scores.damage);
        return scores;
    }

private:
    static void addClassFigures(double sameTop, SampleScores& scores)
    {
        scores.metric = "KL divergence of the classes";
        scores.damage = meanDamageOf(scores.moved);
        scores.figures.push_back(shareFigure("same_top", "Same class", sameTop));
        scores.figures.push_back(plainFigure("kl_divergence", "Class divergence", scores.damage));
        scores.agreement = fmt::format("picks the original's class {} of the time", formatAgreement(sameTop));
    }

    /// Less their mean. Probabilities become logits first, or all but the best would count for nothing.
    static std::vector<float> centredScores(const ArrayOutputs& outputs, size_t first, size_t count)
    {
        const bool areChances = std::ranges::all_of(
            outputs.arrays, [](const std::vector<float>& score) { return score.at(0) >= 0 && score.at(0) <= 1; });
        std::vector<float> scores;
        for (size_t at = first; at < first + count; ++at) {
            const float score = outputs.arrays.at(at).at(0);
            scores.push_back(areChances ? std::log((score + 1e-12F) / (1 - score + 1e-7F)) : score);
        }
        const double mean = std::accumulate(scores.begin(), scores.end(), 0.0) / static_cast<double>(count);
        for (float& score : scores)
            score -= static_cast<float>(mean);
        return scores;
    }

    std::vector<Moved> cosineDistances(size_t pooling, size_t poolings) const
    {
        const std::vector<std::string>& names = m_theirs.texts.empty() ? m_workload.passages : m_theirs.texts;
        std::vector<Moved> moved;
        for (size_t at = pooling; at < m_theirs.arrays.size(); at += poolings)
            moved.push_back(
                {printable(names.at(at / poolings)), 1 - distances::cosineOf(m_theirs.arrays[at], m_ours.arrays[at])});
        return moved;
    }

    double neighbourAgreement(size_t poolings) const
    {
        const auto neighboursIn = [&](const ArrayOutputs& outputs) {
            std::vector<Values> some;
            for (size_t at = 0; at < outputs.arrays.size() && some.size() < kMostNeighbours; at += poolings)
                some.emplace_back(outputs.arrays[at]);
            return distances::nearestNeighbours(some);
        };
        const std::vector<size_t> before = neighboursIn(m_theirs);
        const size_t same = std::inner_product(before.begin(), before.end(), neighboursIn(m_ours).begin(), size_t{0},
                                               std::plus(), std::equal_to());
        return before.size() < 3 ? NAN : ratioOf(same, before.size());
    }

    /// Over the places where either gives something other than the background.
    double labelAgreement() const
    {
        size_t same = 0;
        size_t marked = 0;
        bool isAllBackground = true;
        for (size_t at = 0; at < m_theirs.arrays.size(); at += 3) {
            for (size_t place = 0; place < m_theirs.arrays[at].size(); ++place) {
                const float before = m_theirs.arrays[at][place];
                const float after = m_ours.arrays[at][place];
                isAllBackground &= before < 0;
                marked += before >= 0 || after >= 0 ? 1 : 0;
                same += before >= 0 && before == after ? 1 : 0;
            }
        }
        if (isAllBackground)
            failOn(m_model,
                   fmt::format("it labels all of {} as background, so run it on data that has what it looks for",
                               m_workload.name));
        return ratioOf(same, marked);
    }

    const ArrayOutputs& m_theirs;
    const ArrayOutputs& m_ours;
    const Workload& m_workload;
    const std::filesystem::path& m_model;
};

} // namespace

StepScores scoreSteps(const ArrayOutputs& theirs, const ArrayOutputs& ours, size_t sample)
{
    const Values before = theirs.arrays.at(3 * sample + 2);
    const Values after = ours.arrays.at(3 * sample + 2);
    StepScores scores{before.size() - theirs.arrays[3 * sample + 1].size()};
    for (size_t step = 0; step < scores.steps; ++step) {
        const size_t width = before.size() / scores.steps;
        const Values left = before.subspan(step * width, width);
        const Values right = after.subspan(step * width, width);
        scores.divergence += distances::divergenceOfLogits(left, right);
        scores.sameTops += distances::topOf(left.first(width - 1)) == distances::topOf(right.first(width - 1)) ? 1 : 0;
    }
    return scores;
}

SampleScores scoreSamples(const ArrayOutputs& theirs, const ArrayOutputs& ours, const Workload& workload,
                          const std::filesystem::path& model)
{
    const SampleScorer scorer(theirs, ours, workload, model);
    const std::string& kind = theirs.kind;
    if (kind == ArrayOutputs::kEmbeddings || kind == ArrayOutputs::kTwoPoolings)
        return scorer.embeddings(kind == ArrayOutputs::kEmbeddings ? 1 : 2);
    if (kind == ArrayOutputs::kWritten || kind == ArrayOutputs::kLabels)
        return scorer.written(kind == ArrayOutputs::kLabels);
    if (kind == ArrayOutputs::kChoices)
        return scorer.choices();
    if (kind == ArrayOutputs::kClasses)
        return scorer.classes();
    if (kind == ArrayOutputs::kRankings)
        return scorer.rankings();
    if (kind == ArrayOutputs::kBoxes)
        return scorer.boxes();
    return kind == ArrayOutputs::kSpectra ? scorer.speech() : scorer.tensors();
}

} // namespace tierscope
