#include "running/quality_panel.h"

#include "actions/open.h"
#include "actions/running.h"
#include "base/text.h"
#include "common/theme.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "report/evaluation_report.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

QualityPanel::QualityPanel(Document& document)
    : m_document(document)
    , m_workload(new WorkloadChoice(document.model(), "qualityWorkload"))
    , m_run(new RunStatus(document, "qualityRun", Qt::Horizontal))
    , m_summary(named(makeParagraph({}, Tone::Muted), "qualitySummary", tr("What was run")))
    , m_table(named(new QTreeWidget, "qualityResults", tr("Scores")))
    , m_warnings(named(makeParagraph({}, Tone::Failure), "qualityWarnings", tr("Warnings")))
    , m_margins(savable(makeMarginPlot(), document))
{
    auto* plan = named(new QPushButton(tr("Run the plan")), "runPlan", tr("Run the plan"));
    auto* files = named(new QPushButton(tr("Run files…")), "runFiles", tr("Run exported files"));
    auto* settings = named(new QPushButton(tr("Settings…")), "runSettings", tr("Settings for running models"));
    auto* controls = new QHBoxLayout;
    controls->setSpacing(6);
    for (QWidget* control : std::initializer_list<QWidget*>{m_workload, plan, files, settings}) {
        controls->addWidget(control);
        connect(m_run, &RunStatus::runningChanged, control, &QWidget::setDisabled);
    }
    controls->addWidget(m_run, 1);
    controls->addStretch();
    m_table->setRootIsDecorated(false);
    m_table->setTextElideMode(Qt::ElideMiddle);
    m_table->header()->setStretchLastSection(false);
    m_table->setMinimumHeight(1);
    auto* left = new QVBoxLayout;
    left->setSpacing(2);
    left->addLayout(controls);
    left->addWidget(m_table, 1);
    left->addWidget(m_warnings);
    left->addWidget(m_summary);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 2);
    layout->addLayout(left, 3);
    layout->addWidget(m_margins, 1);

    connect(plan, &QPushButton::clicked, this, &QualityPanel::runPlan);
    connect(files, &QPushButton::clicked, this, &QualityPanel::runFiles);
    connect(settings, &QPushButton::clicked, this, [this] { (new SettingsDialog(window()))->open(); });
    connect(m_table, &QTreeWidget::currentItemChanged, this, &QualityPanel::showCurrentMargins);
    showResults();
}

void QualityPanel::runPlan()
{
    const Preview* preview = m_document.isPreviewCurrent() ? m_document.preview() : nullptr;
    QString name = tr("Plan %1").arg(++m_plansRun);
    if (preview)
        name += preview->preset ? " (" + qs(preview->preset->name) + ")"
                                : tr(" (%1 bits)").arg(qs(formatBits(preview->bitsPerWeight)));
    run({{name.toStdString(), nullptr, m_document.plan()}}, {});
}

void QualityPanel::runFiles()
{
    const QStringList files = QFileDialog::getOpenFileNames(
        this, tr("Quantised versions of this model"), pathText(m_document.model().source().namesake().parent_path()),
        tr("Models (*.gguf *.onnx);;All files (*)"));
    if (!files.isEmpty())
        run({}, files);
}

void QualityPanel::run(const std::vector<Candidate>& candidates, const QStringList& files)
{
    m_run->start(
        [model = m_document.sharedModel(), candidates, files, request = m_workload->request(),
         preferences = RunPreferences::remembered()](const Task& task) {
            std::vector<Candidate> all = candidates;
            for (const QString& file : files)
                all.push_back({printable(pathOf(file).filename().string()), openVersionOf(*model, pathOf(file))});
            return scoreCandidates(model, all, {request}, {preferences.baseline, true, preferences.speedBudget}, task);
        },
        [this](Evaluation evaluation) { receive(std::move(evaluation)); });
}

void QualityPanel::receive(Evaluation evaluation)
{
    const auto keyOf = [](const Evaluation& each) {
        return std::tie(each.workload.fingerprint, each.workload.name, each.baselineIsEightBit);
    };
    if (keyOf(evaluation) == keyOf(m_evaluation))
        evaluation.results.insert(evaluation.results.begin(), m_evaluation.results.begin(), m_evaluation.results.end());
    m_evaluation = std::move(evaluation);
    showResults();
}

void QualityPanel::showResults()
{
    m_table->clear();
    const bool isEmpty = m_evaluation.results.empty();
    QStringList warnings;
    for (const std::string& failure : m_evaluation.failures)
        warnings.append(qs(failure));
    const std::vector<TextRow> table = isEmpty ? std::vector<TextRow>() : evaluationTable(m_evaluation);
    for (const TextRow& row : table) {
        const bool isHeader = &row == &table.front();
        QTreeWidgetItem* item = isHeader ? new QTreeWidgetItem : new QTreeWidgetItem(m_table);
        for (int column = 0; const std::string& text : row) {
            item->setText(column, qs(text));
            item->setToolTip(column, plainTooltip(qs(isHeader ? explainColumn(text) : text)));
            item->setTextAlignment(column, (column == 0 ? Qt::AlignLeft : Qt::AlignRight) | Qt::AlignVCenter);
            ++column;
        }
        if (isHeader)
            m_table->setHeaderItem(item);
    }
    for (const Evaluation::Result& result : m_evaluation.results) {
        for (const std::string& warning : m_evaluation.warnings(result))
            warnings.append(qs(warning));
    }
    m_table->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_table->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    m_table->setCurrentItem(m_table->topLevelItem(m_table->topLevelItemCount() - 1));
    m_warnings->setText(warnings.join(' '));
    m_warnings->setHidden(warnings.isEmpty());
    m_table->setHidden(isEmpty);
    m_summary->setSizePolicy(QSizePolicy::Preferred, isEmpty ? QSizePolicy::Expanding : QSizePolicy::Preferred);
    m_summary->setAlignment(isEmpty ? Qt::AlignCenter : Qt::AlignLeft);
    m_summary->setText(
        isEmpty
            ? tr("Does the model survive? Run the plan, or files that you have exported, in %1 beside the original.")
                  .arg(qs(runtimeOf(m_document.model()).name))
            : qs(describeEvaluation(m_evaluation)));
    showCurrentMargins();
}

void QualityPanel::showCurrentMargins()
{
    // The first row is the baseline, which has no margins of its own to plot.
    const auto index = static_cast<size_t>(std::max(m_table->indexOfTopLevelItem(m_table->currentItem()), 1) - 1);
    const auto* answers = index < m_evaluation.results.size()
        ? std::get_if<AnswerComparison>(&m_evaluation.results[index].scores)
        : nullptr;
    m_margins->setHidden(!answers);
    if (answers)
        showMargins(*m_margins, *answers, m_evaluation.workload.set.questions);
}

} // namespace tierscope::ui
