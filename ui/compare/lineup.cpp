#include "compare/lineup.h"

#include "actions/fit_mix.h"
#include "actions/pipeline.h"
#include "base/text.h"
#include "common/widgets.h"

namespace tierscope::ui {

namespace {

/// Whether figures that were found under one hold under the other. The arithmetic hardly changes an error.
bool roundsAlike(PlanOptions one, const PlanOptions& other)
{
    one.compute = other.compute;
    return one == other;
}

void describeEntries(const FitInputs& inputs, std::vector<Lineup::Entry>& entries, const Task& task)
{
    const Model& model = *inputs.model;
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
        task.throwIfCancelled();
        const std::string name = entry->mix.name;
        const auto isTaken = [&](const Lineup::Entry& other) { return other.mix.name == entry->mix.name; };
        for (int number = 2; std::any_of(entries.begin(), entry, isTaken); ++number)
            entry->mix.name = name + ' ' + std::to_string(number);
        entry->key = keyOf(model, entry->mix);
        entry->bytes = entry->mix.file ? entry->mix.file->bytes : previewOf(model, entry->mix.plan).bytes;
        if (roundsAlike(entry->mix.plan.options, inputs.plan.options))
            entry->predicted = inputs.damage->damageOf(model, entry->mix.plan, inputs.figures);
    }
}

} // namespace

QString inSentence(const Lineup::Entry& entry)
{
    return entry.mix.name == kPlanName ? QObject::tr("the plan") : qs(entry.mix.name);
}

Lineup::Lineup(Document& document)
    : m_document(document)
{
    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &Lineup::list);
    for (const auto signal : {&Document::planChanged, &Document::snapshotsChanged})
        connect(&document, signal, this, &Lineup::invalidate);
    connect(&document.scores(), &ScoreBook::changed, this, &Lineup::invalidate);
    connect(&document, &Document::damageChanged, this, [this] {
        m_predicting.cancel();
        m_predictions.clear();
        invalidate();
    });
    connect(&document, &Document::figuresChanged, this, [this] {
        if (!m_pause.isActive())
            m_pause.start(1000);
    });
}

void Lineup::setWatched(bool isWatched)
{
    m_isWatched = isWatched;
    if (isWatched)
        invalidate();
    else
        m_predicting.cancel();
}

void Lineup::invalidate()
{
    m_isStale = true;
    m_pause.start(0);
}

void Lineup::list()
{
    if (!m_isWatched)
        return;
    m_isStale = false;
    std::vector<Entry> entries{{{kPlanName, m_document.plan()}}};
    for (const Snapshot& snapshot : m_document.snapshots())
        entries.push_back({snapshot, entries.size() - 1});
    const FitInputs inputs{.model = m_document.sharedModel(),
                           .plan = m_document.plan(),
                           .damage = m_document.sharedDamage(),
                           .figures = m_document.figures()};
    m_listing.start(
        [inputs, entries, usual = m_usual](const std::stop_token& stop) {
            const Model& model = *inputs.model;
            const Snapshot preset = usual && usual->first == inputs.plan.options
                ? usual->second
                : snapshotOf(model, presetNamed(model, model.target().traits().defaultPreset), inputs.plan.options);
            std::vector<Entry> all = entries;
            if (std::ranges::none_of(all, [&](const Entry& entry) { return entry.mix.name == preset.name; }))
                all.insert(all.begin() + 1, {preset});
            describeEntries(inputs, all, {.stop = stop});
            return std::pair(std::move(all), preset);
        },
        [this, options = inputs.plan.options](std::pair<std::vector<Entry>, Snapshot> listed) {
            m_entries = std::move(listed.first);
            m_usual = {options, std::move(listed.second)};
            // The usual preset is there so that the plan never stands alone. It gives way to another, unless it has a
            // score.
            const auto isPreset = [](const Entry& entry) {
                return entry.snapshot && entry.mix.name == entry.mix.plan.preset;
            };
            if (m_entries.size() > 2 && !m_entries[1].snapshot && !scoreOf(m_entries[1]).isCurrent()
                && std::ranges::any_of(m_entries, isPreset))
                m_entries.erase(m_entries.begin() + 1);
            predictNext();
        },
        m_document.reportFailure());
}

void Lineup::predictNext()
{
    for (Entry& entry : m_entries) {
        if (roundsAlike(entry.mix.plan.options, m_entries.front().mix.plan.options))
            continue;
        const std::string key = mixKeyOf(m_document.model(), entry.mix.plan);
        if (const auto known = m_predictions.find(key); known != m_predictions.end()) {
            entry.predicted = known->second;
        } else if (!m_predicting.isRunning()) {
            m_predicting.start([inputs = FitInputs{.model = m_document.sharedModel(),
                                                   .plan = entry.mix.plan,
                                                   .damage = m_document.sharedDamage()}](
                                   const std::stop_token& stop) { return predictDamage(inputs, {.stop = stop}); },
                               [this, key](double damage) {
                                   m_predictions[key] = damage;
                                   predictNext();
                               },
                               [this, key](const QString& message) {
                                   m_predictions[key] = NAN;
                                   emit m_document.failed(message);
                               });
        }
    }
    emit changed();
}

QString Lineup::verdictOn(const Entry& first, const Entry& second) const
{
    if (first.key == second.key)
        return tr("%1 and %2 are the same mix. Change the plan, or add another mix.")
            .arg(qs(first.mix.name), inSentence(second));
    const std::array scores{scoreOf(first), scoreOf(second)};
    const bool isScored = scores[0].isCurrent() && scores[1].isCurrent();
    const std::array damages = isScored ? std::array{scores[0].record->damage, scores[1].record->damage}
                                        : std::array{first.predicted, second.predicted};
    if (std::isnan(damages[0] + damages[1]))
        return tr("Estimating their damage…");
    const bool isFirstBetter = damages[0] <= damages[1];
    const Entry& better = isFirstBetter ? first : second;
    const Entry& worse = isFirstBetter ? second : first;
    const auto [least, most] = std::minmax(damages[0], damages[1]);
    const double growth = static_cast<double>(better.bytes) / static_cast<double>(worse.bytes) - 1;
    const QString size = std::abs(growth) < 0.005
        ? tr("at the same size")
        : (growth > 0 ? tr("but is %1 larger") : tr("and is %1 smaller")).arg(qs(formatShare(std::abs(growth))));
    if (isScored && !differMeasurably(scores[0].record->samples, scores[1].record->samples))
        return tr("There is no measurable difference between %1 and %2 on this data.")
            .arg(inSentence(first), inSentence(second));
    if (isScored)
        return tr("%1 is more faithful than %2, with a %3 of %4 against %5, %6.")
            .arg(qs(better.mix.name), inSentence(worse), qs(scores[0].record->metric), qs(formatFigure(least)),
                 qs(formatFigure(most)), size);
    if (least >= 0.95 * most)
        return tr("%1 and %2 are predicted to be about as faithful. Score them to tell.")
            .arg(qs(first.mix.name), inSentence(second));
    return tr("%1 should be more faithful than %2, with %3 less predicted damage, %4. Score them to be sure.")
        .arg(qs(better.mix.name), inSentence(worse), qs(formatShare(std::min(1 - least / most, 0.99))), size);
}

} // namespace tierscope::ui
