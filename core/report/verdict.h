#pragma once

#include "eval/scoring/evaluation.h"

namespace tierscope {

/// A result in a few sentences: its size, how near it stays to the original, and its speed. `rival` may be null.
std::string verdictOn(const Evaluation& evaluation, const Evaluation::Result& result, const Evaluation::Result* rival);

} // namespace tierscope
