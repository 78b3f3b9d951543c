#pragma once

#include "runtimes/workload.h"

namespace tierscope {

inline constexpr size_t kMostOptions = 20;

/// Reads JSON Lines, a JSON array or CSV, told apart by content. A fault is an Error that names `path` and the line.
QuestionSet parseQuestions(std::string_view text, const std::filesystem::path& path);

} // namespace tierscope
