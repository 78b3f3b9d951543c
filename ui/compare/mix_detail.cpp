#include "compare/mix_detail.h"

#include "actions/open.h"
#include "base/text.h"
#include "common/widgets.h"
#include "compare/damage_view.h"
#include "compare/tensor_list.h"
#include "matrix/figure.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QLineEdit>
#include <QStackedWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

MixDetail::MixDetail(Document& document, RunStatus& run)
    : m_document(document)
    , m_run(run)
    , m_choice(named(new Choice({tr("Tensors that differ"), tr("Where it strays")}), "damageChoice",
                     tr("What is shown of the chosen mix")))
    , m_prompt(
          named(new QLineEdit(document.scores().prompt), "prompt", tr("A prompt for a language model to continue")))
    , m_pages(new QStackedWidget)
    , m_tensors(named(new TensorList(document), "differences", tr("The tensors that differ")))
    , m_damage(new DamageView)
    , m_margins(savable(makeMarginPlot(), document))
{
    if (std::ranges::count(document.model().source().outline().outputs, "logits") > 0
        && usualWorkloadOf(document.model()) == Workload::Kind::Text)
        m_choice->addItem(tr("A prompt, continued"));
    m_prompt->setToolTip(
        plainTooltip(tr("Enter has the original and the chosen mix continue this. Scores stay as they are.")));
    setLook(m_choice, Look::Compact);
    setLook(m_prompt, Look::Compact);
    for (QWidget* page : std::initializer_list<QWidget*>{m_tensors, m_damage, m_margins})
        m_pages->addWidget(page);
    m_pages->setMinimumSize(1, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(2);
    layout->addWidget(m_prompt);
    layout->addWidget(m_pages, 1);
    m_prompt->hide();
    connect(m_choice, &QComboBox::activated, this, &MixDetail::refresh);
    connect(m_prompt, &QLineEdit::returnPressed, this, &MixDetail::continuePrompt);
    connect(&run, &RunStatus::runningChanged, m_prompt, &QLineEdit::setReadOnly);
    connect(&document.scores(), &ScoreBook::changed, this, &MixDetail::refresh);
}

void MixDetail::showMixes(const Lineup::Entry& chosen, const Lineup::Entry& other)
{
    const auto identityOf = [](const Lineup::Entry& entry) { return std::tie(entry.key, entry.mix.name); };
    if (identityOf(chosen) == identityOf(m_chosen) && identityOf(other) == identityOf(m_other))
        return;
    m_chosen = chosen;
    m_other = other;
    refresh();
}

void MixDetail::refresh()
{
    if (m_chosen.key.empty())
        return;
    m_prompt->setVisible(m_choice->currentIndex() == Prompt);
    m_pages->setCurrentWidget(m_choice->currentIndex() == Tensors ? static_cast<QWidget*>(m_tensors) : m_damage);
    const ScoreBook& scores = m_document.scores();
    if (m_choice->currentIndex() == Tensors)
        showTensors();
    else if (m_choice->currentIndex() == Damage)
        showDamage();
    else if (const auto original = scores.continuationOf({}), own = scores.continuationOf(m_chosen.key);
             original && own)
        m_damage->showContinuations(scores.prompt, qs(*original), qs(m_chosen.mix.name), qs(*own));
    else
        m_damage->showNotice(
            tr("Press Enter in the prompt to have the original and %1 continue it.").arg(inSentence(m_chosen)));
}

void MixDetail::showTensors()
{
    const Model& model = m_document.model();
    const std::optional<Snapshot::File>& file = m_chosen.mix.file;
    const auto measured = m_measured.find(m_chosen.key);
    std::map<size_t, const Compared*> real;
    for (const Compared& compared :
         measured == m_measured.end() ? std::span<const Compared>() : measured->second.tensors)
        real[compared.tensor] = &compared;
    std::vector<TensorList::Line> lines;
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        const Compared* own = real.contains(index) ? real[index] : nullptr;
        QStringList types{own ? qs(own->type) : qs(outcomeOf(model, index, m_chosen.mix.plan).name),
                          qs(outcomeOf(model, index, m_other.mix.plan).name)};
        // A file's rounding is its own, so even a tensor of the same type may differ.
        if (types[0] == types[1] && !(own && own->mse > 0))
            continue;
        if (file)
            types.append(!own ? "…" : std::isfinite(own->mse) ? qs(formatError(own->mse)) : "–");
        lines.emplace_back(index, types);
    }
    m_tensors->setLines(QStringList{qs(m_chosen.mix.name), qs(m_other.mix.name)}
                            + (file ? QStringList{tr("Real MSE")} : QStringList()),
                        lines);
    if (lines.empty() && !file) {
        m_damage->showNotice(m_chosen.key == m_other.key
                                 ? tr("No tensor differs.")
                                 : tr("Every tensor has the same type in both. They are rounded differently."));
        m_pages->setCurrentWidget(m_damage);
    }
    if (!file || measured != m_measured.end() || std::exchange(m_measuring, m_chosen.key) == m_chosen.key)
        return;
    m_job.start(
        [model = m_document.sharedModel(), path = file->path](const std::stop_token& stop) {
            const ModelPtr other = openVersionOf(*model, path);
            return model->source().isSampled() || other->source().isSampled()
                ? compareHeaders(*model, *other)
                : compareModels(*model, *other, {.stop = stop});
        },
        [this, key = m_chosen.key](Comparison comparison) {
            m_measured[key] = std::move(comparison);
            refresh();
        },
        m_document.reportFailure());
}

void MixDetail::showDamage()
{
    const Evaluation& evaluation = m_document.scores().evaluation();
    const Evaluation::Result* result = m_document.scores().resultOf(m_chosen.key);
    if (!result) {
        m_damage->showNotice(
            tr("Score %1 to see where it strays from the original. Only the figures are saved with a plan.")
                .arg(inSentence(m_chosen)));
    } else if (const auto* answers = std::get_if<AnswerComparison>(&result->scores)) {
        showMargins(*m_margins, *answers, evaluation.workload.set.questions);
        m_pages->setCurrentWidget(m_margins);
    } else if (const auto* tokens = std::get_if<TokenScores>(&result->scores)) {
        m_damage->showPassages(evaluation, *tokens);
    } else {
        m_damage->showMovedInputs(*result);
    }
}

void MixDetail::continuePrompt()
{
    const QString prompt = m_prompt->text();
    if (prompt.trimmed().isEmpty() || m_prompt->isReadOnly() || m_chosen.key.empty())
        return;
    m_document.scores().prompt = prompt;
    m_run.start(
        [model = m_document.sharedModel(), mix = m_chosen.mix, run = runChoiceOf(m_document),
         options = EvaluationOptions{RunPreferences::remembered().baseline, {}, utf8Of(prompt)}](const Task& task) {
            return tierscope::continuePrompt(model, {candidateFor(*model, mix)},
                                             *runtimeOf(*model).makeRunner(model->source(), run.runner, task), options,
                                             task);
        },
        [this, prompt, key = m_chosen.key](const std::vector<std::string>& texts) {
            m_document.scores().addContinuation(prompt, {}, texts.front());
            m_document.scores().addContinuation(prompt, key, texts.back());
            refresh();
        });
}

} // namespace tierscope::ui
