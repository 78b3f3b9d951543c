#include "eval/workload/prompts.h"

#include "base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tierscope {
namespace {

constexpr size_t kMostPermutedOptions = 6;

std::string promptText(const Question& question, std::string_view state, const std::vector<size_t>& order,
                       std::string_view instruction)
{
    std::string text =
        fmt::format("{}\n\nEvidence:\n{}\n\nCriterion: {}\nOptions:\n", instruction, state, question.question);
    for (size_t letter = 0; letter < order.size(); ++letter)
        text += fmt::format("{:c}. {}\n", static_cast<char>('A' + letter), question.options[order[letter]].description);
    return text + "Answer:";
}

/// Returns false once every ordering has been given.
bool advanceOrder(std::vector<size_t>& order, Orderings orderings)
{
    if (orderings == Orderings::Permutation)
        return std::ranges::next_permutation(order).found;
    std::ranges::rotate(order, order.begin() + 1);
    return orderings != Orderings::None && order.front() != 0;
}

} // namespace

std::vector<Prompt> promptsFor(const std::vector<Question>& questions, Orderings orderings,
                               std::string_view instruction)
{
    std::vector<Prompt> prompts;
    for (size_t index = 0; index < questions.size(); ++index) {
        const Question& question = questions[index];
        std::vector<size_t> order(question.options.size());
        if (orderings == Orderings::Permutation && order.size() > kMostPermutedOptions)
            throw Error(fmt::format("Question {} has {} options, and every permutation is tried only up to {}; use the "
                                    "cyclic orderings.",
                                    question.id, order.size(), kMostPermutedOptions));
        std::iota(order.begin(), order.end(), 0);
        do {
            prompts.push_back({index, order, false, promptText(question, question.state, order, instruction)});
            if (orderings == Orderings::Calibrated)
                prompts.push_back({index, order, true, promptText(question, "N/A", order, instruction)});
        } while (advanceOrder(order, orderings));
    }
    return prompts;
}

} // namespace tierscope
