#pragma once

#include <span>
#include <string>
#include <vector>

/// How far apart two outputs of a model are.
namespace tierscope::distances {

using Values = std::span<const float>;

double dotOf(Values left, Values right);
size_t topOf(Values values);
double cosineOf(Values left, Values right);
double divergenceOfLogits(Values theirs, Values ours);
/// For each embedding, the place of the one most like it.
std::vector<size_t> nearestNeighbours(std::span<const Values> embeddings);
/// The fewest words to put in, take out or replace.
size_t wordEdits(const std::vector<std::string>& right, const std::vector<std::string>& heard);
/// Kendall's tau: 1 for the same order, 0 for chance. A tie counts as agreement only with a tie.
double rankAgreement(Values theirs, Values ours);

struct BoxMatch {
    size_t theirs = 0;
    size_t ours = 0;
    size_t matched = 0;
    /// The sum of the matches' intersections over their unions.
    double overlap = 0;
};

/// Each box is its class, its score, and the x, y, width and height about its centre. As in COCO, two match if they are
/// of one class and overlap by half. Those that score under a half are no detections.
BoxMatch matchBoxes(Values theirs, Values ours);

/// The mean distance between frames of `bands` values, once time is warped to bring them closest.
double warpedDistance(Values theirs, Values ours, size_t bands);

} // namespace tierscope::distances
