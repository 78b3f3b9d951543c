#include "compare/compare_panel.h"

#include "actions/open.h"
#include "actions/pipeline.h"
#include "base/text.h"
#include "common/model_dialogs.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "compare/mix_detail.h"
#include "compare/score_table.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QInputDialog>
#include <QMenu>
#include <QPushButton>
#include <QTableWidget>
#include <QToolButton>
#include <QVBoxLayout>
#include <set>

namespace tierscope::ui {

ComparePanel::ComparePanel(Document& document)
    : m_document(document)
    , m_lineup(document)
    , m_run(new RunStatus(document, "qualityRun", Qt::Horizontal))
    , m_table(makeScoreTable())
    , m_detail(new MixDetail(document, *m_run))
    , m_verdict(makeCaption("comparisonVerdict", tr("Which is better"), Tone::Heading))
    , m_summary(makeCaption("qualitySummary", tr("What was run")))
    , m_adopt(makeCompactButton(tr("Use as the plan"), "adoptMix", tr("Make the chosen mix the plan")))
    , m_remove(makeCompactButton(tr("Remove"), "removeMix", tr("Take the chosen mix out of the comparison")))
{
    m_summary->setFont(scaledFont(font(), 0.88));
    m_summary->setAlignment(Qt::AlignRight);
    auto* body = new QHBoxLayout;
    body->setSpacing(14);
    body->addWidget(m_table, 5);
    body->addWidget(m_detail, 4);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 3, 10, 4);
    layout->setSpacing(2);
    layout->addLayout(makeControls());
    layout->addLayout(body, 1);
    layout->addWidget(m_verdict);

    connect(m_adopt, &QPushButton::clicked, this, &ComparePanel::adopt);
    connect(m_remove, &QPushButton::clicked, this, &ComparePanel::remove);
    connect(&m_lineup, &Lineup::changed, this, &ComparePanel::fillTable);
    connect(m_run, &RunStatus::runningChanged, m_summary, &QWidget::setHidden);
    connect(m_table, &QTableWidget::itemSelectionChanged, this, [this] {
        m_chosen.clear();
        // The first column is the original's.
        for (const QModelIndex& column : m_table->selectionModel()->selectedColumns()) {
            if (column.column() > 0)
                m_chosen.append(qs(m_lineup.entries()[static_cast<size_t>(column.column() - 1)].mix.name));
        }
        showChoice();
    });
}

QLayout* ComparePanel::makeControls()
{
    QPushButton* snapshot = makeCompactButton(tr("Snapshot…"), "keepSnapshot",
                                              tr("Keep a named copy of the plan, to compare later changes with"));
    QToolButton* more = makeMenuButton(tr("Add"), "addMix", [this](QMenu& menu) { fillAddMenu(menu); });
    QPushButton* run =
        makeCompactButton(tr("Score"), "runPlan",
                          tr("Run the mixes that lack a score beside the original, on the data chosen at the top"));
    setLook(more, Look::Compact);
    connect(snapshot, &QPushButton::clicked, this, &ComparePanel::takeSnapshot);
    connect(run, &QPushButton::clicked, this, &ComparePanel::score);
    connect(m_run, &RunStatus::runningChanged, run, &QWidget::setDisabled);
    auto* controls = new QHBoxLayout;
    controls->setSpacing(6);
    for (QWidget* control :
         std::initializer_list<QWidget*>{snapshot, more, run, m_adopt, m_remove, m_run, m_summary, m_detail->choice()})
        controls->addWidget(control, control == m_run || control == m_summary ? 1 : 0);
    return controls;
}

void ComparePanel::showEvent(QShowEvent* /*event*/)
{
    m_lineup.setWatched(true);
}

void ComparePanel::hideEvent(QHideEvent* /*event*/)
{
    m_lineup.setWatched(false);
    emit pairChanged({});
}

void ComparePanel::fillAddMenu(QMenu& menu)
{
    menu.addAction(tr("A &file…"), this, [this] {
        const QString path =
            QFileDialog::getOpenFileName(this, tr("A quantised version of this model"),
                                         pathText(m_document.model().source().defaultOutputPath().parent_path()),
                                         tr("Models (*.gguf *.onnx);;All files (*)"));
        if (!path.isEmpty())
            addFile(path);
    });
    menu.addAction(tr("A file on &Hugging Face…"), this, [this] {
        askForHubName(this, tr("A quantised version of this model"), [this](const QString& name) { addFile(name); });
    });
    menu.addSeparator();
    for (const Preset& preset : m_document.model().target().presets()) {
        const auto addPreset = [this, &preset] {
            m_adding.start([model = m_document.sharedModel(), options = m_document.plan().options,
                            &preset](const std::stop_token&) { return snapshotOf(*model, preset, options); },
                           [this](Snapshot snapshot) { add(tr("Compare a preset"), std::move(snapshot)); },
                           m_document.reportFailure());
        };
        menu.addAction(qs(preset.name), this, addPreset)->setToolTip(plainTooltip(qs(preset.sentence)));
    }
}

void ComparePanel::addFile(const QString& name)
{
    setCaption(*m_verdict, tr("Opening %1…").arg(shortNameOf(name)));
    m_adding.start(
        [model = m_document.sharedModel(), options = m_document.plan().options, name](const std::stop_token&) {
            return resultOrChoices([&] { return snapshotOf(*model, *openVersionOf(*model, pathOf(name)), options); });
        },
        [this](const OrChoices<Snapshot>& answer) {
            if (answer.result)
                return add(tr("Compare a file"), *answer.result);
            showChoice();
            askWhichModel(this, answer.choices, [this](const QString& chosen) { addFile(chosen); });
        },
        [this](const QString& message) {
            showChoice();
            emit m_document.failed(message);
        });
}

void ComparePanel::takeSnapshot()
{
    auto* dialog = named(new QInputDialog(window()), "snapshotDialog", tr("Snapshot"));
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(tr("Snapshot"));
    dialog->setLabelText(tr("A name for this copy of the plan"));
    const QString usual = tr("Snapshot %1").arg(m_document.snapshots().size() + 1);
    dialog->setTextValue(usual);
    connect(dialog, &QInputDialog::textValueSelected, this, [this, usual](const QString& typed) {
        add(tr("Take a snapshot"),
            {printable(utf8Of(typed.trimmed().isEmpty() ? usual : typed.trimmed())), m_document.plan()});
    });
    dialog->open();
}

void ComparePanel::add(const QString& action, Snapshot snapshot)
{
    m_document.addSnapshot(action, std::move(snapshot));
    m_chosen = QStringList{qs(m_document.snapshots().back().name)};
}

std::pair<const Lineup::Entry&, const Lineup::Entry&> ComparePanel::chosenPair() const
{
    const std::vector<Lineup::Entry>& entries = m_lineup.entries();
    std::vector<const Lineup::Entry*> chosen;
    for (const Lineup::Entry& entry : entries) {
        if (m_chosen.contains(qs(entry.mix.name)))
            chosen.push_back(&entry);
    }
    if (chosen.size() > 1)
        return {*chosen.back(), *chosen.front()};
    if (!chosen.empty() && chosen.front() != entries.data())
        return {*chosen.front(), entries.front()};
    return {entries.front(), entries.back()};
}

void ComparePanel::fillTable()
{
    {
        const QSignalBlocker quiet(m_table);
        fillScoreTable(*m_table, m_lineup, m_document.model());
        QItemSelection selection;
        for (int column = 1; const Lineup::Entry& entry : m_lineup.entries()) {
            if (m_chosen.contains(qs(entry.mix.name)) || &entry == &chosenPair().first)
                selection.select(m_table->model()->index(0, column),
                                 m_table->model()->index(m_table->rowCount() - 1, column));
            ++column;
        }
        m_table->selectionModel()->select(selection, QItemSelectionModel::ClearAndSelect);
    }
    const ScoreBook& scores = m_document.scores();
    QString summary = scores.records().empty() ? QString() : qs(scores.records().back().description);
    for (const std::string& note : scores.evaluation().workload.notes)
        summary += ' ' + qs(note);
    setCaption(*m_summary, summary);
    showChoice();
    if (m_lineup.isCurrent() && std::exchange(m_waitsToScore, false))
        score();
}

void ComparePanel::showChoice()
{
    if (m_lineup.entries().empty())
        return;
    const auto [chosen, other] = chosenPair();
    const bool isPlan = &chosen == m_lineup.entries().data();
    m_adopt->setDisabled(isPlan);
    m_remove->setEnabled(chosen.snapshot.has_value());
    setCaption(*m_verdict, m_lineup.verdictOn(chosen, other));
    m_detail->showMixes(chosen, other);
    const bool differ =
        !std::ranges::equal(chosen.mix.plan.tensors, other.mix.plan.tensors, {}, &Assignment::tier, &Assignment::tier);
    emit pairChanged(!differ || !isVisible() ? std::vector<Snapshot>()
                         : isPlan            ? std::vector{chosen.mix, other.mix}
                                             : std::vector{other.mix, chosen.mix});
}

void ComparePanel::adopt()
{
    if (m_lineup.entries().empty())
        return;
    const Snapshot& mix = chosenPair().first.mix;
    Plan plan = mix.plan;
    // A preset or a file gives only its types, and the plan keeps its calibration.
    if (mix.file || mix.name == plan.preset)
        plan.options.importance = m_document.plan().options.importance;
    const Skips skips = applyOptions(m_document.model(), plan.options, plan);
    m_document.edit(tr("Use %1 as the plan").arg(qs(mix.name)), std::move(plan), skips);
}

void ComparePanel::remove()
{
    const std::optional<size_t> place = m_lineup.entries().empty() ? std::nullopt : chosenPair().first.snapshot;
    std::vector<Snapshot> snapshots = m_document.snapshots();
    if (!place || *place >= snapshots.size() || snapshots[*place].plan != chosenPair().first.mix.plan)
        return;
    snapshots.erase(snapshots.begin() + static_cast<ptrdiff_t>(*place));
    m_document.setSnapshots(tr("Remove a mix from the comparison"), std::move(snapshots));
}

void ComparePanel::score()
{
    m_waitsToScore = !m_lineup.isCurrent();
    if (m_waitsToScore)
        return;
    const ScoreBook& scores = m_document.scores();
    // These are Best mix's terms, so that all scores stand side by side, and no mix is run on what it was calibrated
    // on.
    const size_t chunks = std::max(scores.records().empty() ? 0 : scores.records().back().chunks, kFirstScoredChunks);
    RunChoice run = runChoiceOf(m_document);
    std::vector<std::pair<Snapshot, std::string>> mixes;
    std::set<std::string> keys;
    for (const Lineup::Entry& entry : m_lineup.entries()) {
        const size_t before = run.workload.calibrated;
        run = heldOutFrom(run, entry.mix.plan.options.importance.get(), chunks);
        run.workload.calibrated = std::max(run.workload.calibrated, before);
        const ScoreBook::Entry known = m_lineup.scoreOf(entry);
        if (keys.insert(entry.key).second)
            mixes.emplace_back(entry.mix, known.isCurrent() && scores.resultOf(entry.key) ? known.record->dataKey : "");
    }
    const RunPreferences preferences = RunPreferences::remembered();
    m_run->start(
        [model = m_document.sharedModel(), mixes, run,
         options = EvaluationOptions{preferences.baseline, preferences.speedBudget, utf8Of(scores.prompt)}](
            const Task& task) {
            const std::string data = dataKeyOf(*model, run, options.baseline, task);
            std::vector<Snapshot> lacking;
            for (const auto& [mix, scoredOn] : mixes) {
                if (scoredOn != data)
                    lacking.push_back(mix);
            }
            return lacking.empty() ? std::nullopt : std::optional(scoreMixes(model, lacking, run, options, task));
        },
        [this](std::optional<ScoredMixes> scored) {
            if (!scored)
                return emit m_document.noticed(tr("Every mix here has a score on this data already."));
            std::vector<std::string> warnings = scored->evaluation.failures;
            for (const Evaluation::Result& result : scored->evaluation.results)
                append(warnings, scored->evaluation.warnings(result));
            m_document.scores().add(std::move(*scored));
            if (!warnings.empty())
                emit m_document.failed(joinedLines(warnings));
        });
}

} // namespace tierscope::ui
