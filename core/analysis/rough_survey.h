#pragma once

#include "analysis/survey.h"
#include "model/source.h"

namespace tierscope {

/// The share of a tensor that stands for it where reading is dear. It is 1 for a tensor that is best read whole.
double sampledShareOf(const Tensor& tensor, const Source& source);

/// A survey of that share, taken as bands of rows from across the tensor. It misses outliers that lie between them.
Survey surveyRoughly(const Tensor& tensor, const Source& source, size_t runCount, const Task& task);

} // namespace tierscope
