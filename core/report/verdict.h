#pragma once

#include "eval/scoring/evaluation.h"
#include "planning/score_record.h"

namespace tierscope {

std::string dataKeyOf(const Workload& workload, bool baselineIsEightBit);
/// Without the keys of its mix and its model.
ScoreRecord recordOf(const Evaluation& evaluation, const Evaluation::Result& result);
/// ": 41% lower than IQ3_M at this size", or that there is no measurable difference.
std::string standingOf(const ScoreRecord& score, const ScoreRecord& rival);
/// A score in a few sentences: its size, how near it stays to the original, and its speed. `rival` may be null.
std::string verdictOn(const ScoreRecord& score, const ScoreRecord* rival);

} // namespace tierscope
