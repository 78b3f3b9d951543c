#include "document/score_book.h"

#include "common/widgets.h"
#include "report/verdict.h"

namespace tierscope::ui {

void ScoreBook::add(Evaluation evaluation)
{
    const auto keyOf = [](const Evaluation& each) {
        return std::tie(each.workload.fingerprint, each.workload.name, each.baselineIsEightBit, each.prompt);
    };
    if (keyOf(evaluation) == keyOf(m_evaluation)) {
        std::vector<Evaluation::Result> earlier = std::move(m_evaluation.results);
        std::erase_if(earlier, [&](const Evaluation::Result& old) {
            return std::ranges::count(evaluation.results, old.name, &Evaluation::Result::name) > 0;
        });
        evaluation.results.insert(evaluation.results.begin(), earlier.begin(), earlier.end());
    }
    m_evaluation = std::move(evaluation);
    emit changed();
}

const Evaluation::Result* ScoreBook::find(const Plan& plan) const
{
    const Evaluation::Result* latest = nullptr;
    for (const Evaluation::Result& result : m_evaluation.results)
        latest = result.plan && givesSameModel(*result.plan, plan) ? &result : latest;
    return latest;
}

QString ScoreBook::verdictFor(const Plan& plan) const
{
    const Evaluation::Result* result = find(plan);
    if (!result)
        return {};
    const auto gapTo = [&](const Evaluation::Result& other) {
        return std::max(other.bytes, result->bytes) - std::min(other.bytes, result->bytes);
    };
    const Evaluation::Result* rival = nullptr;
    for (const Evaluation::Result& other : m_evaluation.results) {
        const bool isPreset = &other != result && other.plan && other.name == other.plan->preset;
        rival = isPreset && (!rival || gapTo(other) < gapTo(*rival)) ? &other : rival;
    }
    return qs(verdictOn(m_evaluation, *result, rival));
}

} // namespace tierscope::ui
