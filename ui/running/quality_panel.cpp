#include "running/quality_panel.h"

#include "actions/open.h"
#include "actions/pipeline.h"
#include "actions/running.h"
#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "report/evaluation_report.h"
#include "running/damage_view.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QTableWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

QualityPanel::QualityPanel(Document& document)
    : m_document(document)
    , m_run(new RunStatus(document, "qualityRun", Qt::Horizontal))
    , m_summary(named(makeParagraph({}, Tone::Muted), "qualitySummary", tr("What was run")))
    , m_table(named(new QTableWidget, "qualityResults", tr("Scores")))
    , m_warnings(named(makeParagraph({}, Tone::Failure), "qualityWarnings", tr("Warnings")))
    , m_viewChoice(
          named(new Choice({tr("Worst passages"), tr("Prompt continued")}), "damageChoice", tr("What is shown")))
    , m_damage(new DamageView)
    , m_margins(savable(makeMarginPlot(), document))
{
    m_table->setEditTriggers(QAbstractItemView::NoEditTriggers);
    m_table->setSelectionBehavior(QAbstractItemView::SelectColumns);
    m_table->setSelectionMode(QAbstractItemView::SingleSelection);
    m_table->setShowGrid(false);
    m_table->setTabKeyNavigation(false);
    m_table->setFrameShape(QFrame::NoFrame);
    m_table->setCornerButtonEnabled(false);
    m_table->setMinimumHeight(1);
    m_table->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_table->horizontalHeader()->setDefaultAlignment(Qt::AlignRight | Qt::AlignVCenter);
    m_table->horizontalHeader()->setHighlightSections(false);
    m_table->verticalHeader()->setHighlightSections(false);
    m_table->verticalHeader()->setMinimumSectionSize(1);
    m_table->verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
    m_table->verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 4);
    m_summary->setFont(scaledFont(font(), 0.92));
    auto* results = new QHBoxLayout;
    results->setSpacing(14);
    for (QWidget* part : std::initializer_list<QWidget*>{m_table, m_damage, m_margins})
        results->addWidget(part, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 2);
    layout->setSpacing(2);
    layout->addLayout(makeControls());
    layout->addLayout(results, 1);
    layout->addWidget(m_warnings);
    layout->addWidget(m_summary);

    connect(m_table, &QTableWidget::itemSelectionChanged, this, &QualityPanel::showDamage);
    connect(m_viewChoice, &QComboBox::activated, this, &QualityPanel::showDamage);
    connect(&document.scores(), &ScoreBook::changed, this, &QualityPanel::showResults);
    showResults();
}

QLayout* QualityPanel::makeControls()
{
    auto* controls = new QHBoxLayout;
    controls->setSpacing(6);
    const auto addButton = [&](const QString& text, const char* name, const QString& spoken, auto act) {
        auto* button = named(new QPushButton(text), name, spoken);
        button->setToolTip(plainTooltip(spoken + '.'));
        setLook(button, Look::Compact);
        controls->addWidget(button);
        connect(button, &QPushButton::clicked, this, act);
        connect(m_run, &RunStatus::runningChanged, button, &QWidget::setDisabled);
    };
    addButton(tr("Score this mix"), "runPlan", tr("Run the plan beside the original, on the data chosen at the top"),
              &QualityPanel::runPlan);
    addButton(tr("Score files…"), "runFiles", tr("Run exported files, yours or anyone's, beside the original"),
              &QualityPanel::runFiles);
    addButton(tr("Settings…"), "runSettings", tr("Settings for running models"),
              [this] { (new SettingsDialog(window()))->open(); });
    controls->addWidget(m_run, 2);
    controls->addStretch(1);
    auto* prompt =
        named(new QLineEdit(m_document.scores().prompt), "prompt", tr("A prompt for a language model to continue"));
    prompt->setToolTip(plainTooltip(tr("The original and each mix continue this. Enter scores the plan with it.")));
    prompt->setMinimumWidth(fontMetrics().averageCharWidth() * 38);
    connect(prompt, &QLineEdit::textEdited, this, [this](const QString& text) { m_document.scores().prompt = text; });
    connect(prompt, &QLineEdit::returnPressed, this, &QualityPanel::runPlan);
    connect(m_viewChoice, &QComboBox::currentIndexChanged, prompt, &QWidget::setVisible);
    prompt->hide();
    for (QWidget* control : std::initializer_list<QWidget*>{prompt, m_viewChoice}) {
        setLook(control, Look::Compact);
        controls->addWidget(control);
    }
    return controls;
}

void QualityPanel::runPlan()
{
    const Preview* preview = m_document.isPreviewCurrent() ? m_document.preview() : nullptr;
    QString name = tr("Mix %1").arg(++m_plansRun);
    if (preview && preview->preset)
        name = qs(preview->preset->name);
    run({{utf8Of(name), nullptr, m_document.plan()}}, {});
}

void QualityPanel::runFiles()
{
    const QStringList files =
        QFileDialog::getOpenFileNames(this, tr("Quantised versions of this model"),
                                      pathText(m_document.model().source().defaultOutputPath().parent_path()),
                                      tr("Models (*.gguf *.onnx);;All files (*)"));
    if (!files.isEmpty())
        run({}, files);
}

void QualityPanel::run(const std::vector<Candidate>& candidates, const QStringList& files)
{
    const RunPreferences preferences = RunPreferences::remembered();
    const EvaluationOptions options{preferences.baseline, preferences.speedBudget, utf8Of(m_document.scores().prompt)};
    // These are Best mix's terms, so that all results stand side by side.
    const RunChoice chosen = runChoiceOf(m_document);
    const Importance* calibration = m_document.plan().options.importance.get();
    const size_t chunks = std::max(m_document.scores().evaluation().workload.length.chunks, kFirstScoredChunks);
    m_run->start(
        [model = m_document.sharedModel(), candidates, files, options,
         run = heldOutFrom(chosen, calibration, chunks)](const Task& task) {
            std::vector<Candidate> all = candidates;
            for (const QString& file : files)
                all.push_back({printable(pathOf(file).filename().string()), openVersionOf(*model, pathOf(file))});
            return scoreCandidates(model, all, run, options, task);
        },
        [this](Evaluation evaluation) { m_document.scores().add(std::move(evaluation)); });
}

/// The report's table on its side: a column for each model.
void QualityPanel::fillTable()
{
    const Evaluation& evaluation = m_document.scores().evaluation();
    const std::vector<TextRow> table = evaluationTable(evaluation);
    m_table->clear();
    m_table->setRowCount(static_cast<int>(table.front().size()) - 1);
    m_table->setColumnCount(static_cast<int>(table.size()) - 1);
    const auto itemFor = [](const QString& text, std::string_view tooltip) {
        auto* item = new QTableWidgetItem(text);
        item->setToolTip(plainTooltip(qs(tooltip)));
        return item;
    };
    for (int column = 0; const TextRow& model : std::span(table).subspan(1)) {
        const QString name = column == 0
            ? tr("Original")
            : fontMetrics().elidedText(qs(model.front()), Qt::ElideMiddle, fontMetrics().averageCharWidth() * 22);
        m_table->setHorizontalHeaderItem(column, itemFor(name, model.front()));
        for (size_t figure = 1; figure < model.size(); ++figure) {
            const std::string& heading = table.front()[figure];
            QTableWidgetItem* item = itemFor(qs(model[figure]), explainColumn(heading));
            item->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
            item->setSizeHint({fontMetrics().horizontalAdvance(item->text() + "000"), 0});
            m_table->setItem(static_cast<int>(figure) - 1, column, item);
            m_table->setVerticalHeaderItem(static_cast<int>(figure) - 1, itemFor(qs(heading), explainColumn(heading)));
        }
        ++column;
    }
    const Evaluation::Result* own = m_document.scores().find(m_document.plan());
    m_table->selectColumn(own ? static_cast<int>(own - evaluation.results.data()) + 1 : m_table->columnCount() - 1);
}

void QualityPanel::showResults()
{
    const Evaluation& evaluation = m_document.scores().evaluation();
    const bool isEmpty = evaluation.results.empty();
    if (!isEmpty)
        fillTable();
    std::vector<std::string> warnings = evaluation.failures;
    for (const Evaluation::Result& result : evaluation.results)
        append(warnings, evaluation.warnings(result));
    m_warnings->setText(joinedLines(warnings).replace('\n', ' '));
    m_warnings->setHidden(warnings.empty());
    m_table->setHidden(isEmpty);
    m_summary->setSizePolicy(QSizePolicy::Preferred, isEmpty ? QSizePolicy::Expanding : QSizePolicy::Preferred);
    static_cast<QBoxLayout*>(layout())->setStretch(1, isEmpty ? 0 : 1);
    m_summary->setAlignment(isEmpty ? Qt::AlignCenter : Qt::AlignLeft);
    m_summary->setText(
        isEmpty ? tr("Is it good enough? Best mix answers that. Or score this mix as it is, or files that you have, in "
                     "%1 beside the original.")
                      .arg(qs(runtimeOf(m_document.model()).name))
                : (qs(describeEvaluation(evaluation)) + ' ' + joinedLines(evaluation.workload.notes).replace('\n', ' '))
                      .trimmed());
    showDamage();
}

void QualityPanel::showDamage()
{
    const Evaluation& evaluation = m_document.scores().evaluation();
    // The first column is the baseline, which differs from nothing.
    const auto index = static_cast<size_t>(std::max(m_table->currentColumn(), 1) - 1);
    const Evaluation::Result* result = index < evaluation.results.size() ? &evaluation.results[index] : nullptr;
    const auto* answers = result ? std::get_if<AnswerComparison>(&result->scores) : nullptr;
    const auto* tokens = result ? std::get_if<TokenScores>(&result->scores) : nullptr;
    m_margins->setHidden(!answers);
    m_damage->setHidden(!result || answers);
    m_viewChoice->setHidden(!tokens);
    if (!tokens)
        m_viewChoice->setCurrentIndex(0);
    if (answers)
        showMargins(*m_margins, *answers, evaluation.workload.set.questions);
    else if (tokens && m_viewChoice->currentIndex() == 0)
        m_damage->showPassages(evaluation, *tokens);
    else if (tokens)
        m_damage->showContinuations(evaluation, *result);
    else if (result)
        m_damage->showMovedInputs(*result);
}

} // namespace tierscope::ui
