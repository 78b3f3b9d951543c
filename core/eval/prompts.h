#pragma once

#include "eval/questions.h"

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

struct Prompt {
    size_t question = 0;
    /// The option at each letter.
    std::vector<size_t> order;
    /// It has "N/A" for its evidence, and calibrates the prompt before it.
    bool isBlank = false;
    std::string text;
};

/// Question by question.
std::vector<Prompt> promptsFor(const std::vector<Question>& questions, Orderings orderings,
                               std::string_view instruction);

} // namespace tierscope
