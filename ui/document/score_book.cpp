#include "document/score_book.h"

#include "common/widgets.h"

namespace tierscope::ui {

ScoreBook::ScoreBook(std::vector<ScoreRecord> records, std::string modelKey)
    : m_records(std::move(records))
    , m_modelKey(std::move(modelKey))
{
}

void ScoreBook::add(ScoredMixes scored)
{
    constexpr ptrdiff_t mostRecords = 100;
    Evaluation& evaluation = scored.evaluation;
    if (!m_records.empty() && m_records.back().dataKey != scored.records.front().dataKey)
        m_results.clear();
    if (!evaluation.prompt.empty())
        addContinuation(qs(evaluation.prompt), {}, evaluation.continuation);
    for (size_t index = 0; index < scored.records.size(); ++index) {
        const ScoreRecord& record = scored.records[index];
        std::erase_if(m_records, [&](const ScoreRecord& old) { return old.mixKey == record.mixKey; });
        m_records.push_back(record);
        m_modelKey = record.modelKey;
        if (!evaluation.prompt.empty())
            addContinuation(qs(evaluation.prompt), record.mixKey, evaluation.results[index].continuation);
        m_results.insert_or_assign(record.mixKey, std::move(evaluation.results[index]));
    }
    m_records.erase(m_records.begin(), m_records.end() - std::min(std::ssize(m_records), mostRecords));
    evaluation.results.clear();
    m_evaluation = std::move(evaluation);
    emit changed();
}

ScoreBook::Entry ScoreBook::find(const std::string& mixKey, const std::string& name) const
{
    Entry entry;
    for (const ScoreRecord& record : m_records) {
        if (record.mixKey == mixKey && record.modelKey != m_modelKey)
            return {&record, tr("the model's weights have changed since")};
        if (record.mixKey == mixKey)
            return {&record,
                    record.dataKey == m_records.back().dataKey ? QString()
                                                               : tr("it was run on other data than the latest")};
        if (record.name == name && !name.empty())
            entry = {&record, tr("the mix has changed since")};
    }
    return entry;
}

const ScoreRecord* ScoreBook::rivalOf(const ScoreRecord& score, const Model& model) const
{
    const auto gapTo = [&](const ScoreRecord& other) {
        return std::max(other.bytes, score.bytes) - std::min(other.bytes, score.bytes);
    };
    const ScoreRecord* rival = nullptr;
    for (const ScoreRecord& other : m_records) {
        const bool isPreset = std::ranges::count(model.target().presets(), other.name, &Preset::name) > 0;
        if (isPreset && &other != &score && find(other.mixKey).isCurrent() && (!rival || gapTo(other) <= gapTo(*rival)))
            rival = &other;
    }
    return rival;
}

const Evaluation::Result* ScoreBook::resultOf(const std::string& mixKey) const
{
    const auto found = m_results.find(mixKey);
    return found == m_results.end() ? nullptr : &found->second;
}

std::optional<std::string> ScoreBook::continuationOf(const std::string& mixKey) const
{
    const auto found = m_continuations.find({prompt, mixKey});
    return found == m_continuations.end() ? std::nullopt : std::optional(found->second);
}

void ScoreBook::addContinuation(const QString& after, const std::string& mixKey, std::string text)
{
    m_continuations[{after, mixKey}] = std::move(text);
}

} // namespace tierscope::ui
