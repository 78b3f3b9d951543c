#pragma once

#include "eval/workload/questions.h"

#include <array>

namespace tierscope {

/// The orders in which each question's options are shown.
enum class Orderings : uint8_t {
    None,
    Cyclic,
    Permutation,
    /// The rotations, each divided by the scores that it gets without the evidence.
    Calibrated
};

inline constexpr std::array<std::string_view, 4> kOrderingNames{"none", "cyclic", "permutation", "calibrated"};

inline constexpr std::string_view kDefaultInstruction =
    "Read the evidence and judge it by the criterion. Reply with the letter of the one option that fits best.";

/// Question by question.
std::vector<Prompt> promptsFor(const std::vector<Question>& questions, Orderings orderings,
                               std::string_view instruction);

} // namespace tierscope
