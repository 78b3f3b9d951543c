#include "running/calibration_panel.h"

#include "actions/calibrate.h"
#include "actions/open.h"
#include "base/text.h"
#include "common/save_dialog.h"
#include "common/widgets.h"
#include "report/matrix_report.h"
#include "running/run_status.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QPushButton>
#include <QScrollArea>
#include <QVBoxLayout>

namespace tierscope::ui {

CalibrationPanel::CalibrationPanel(Document& document)
    : m_document(document)
    , m_run(new RunStatus(document, "calibrationRun"))
    , m_current(new QWidget)
    , m_name(named(makeParagraph(), "calibrationName", tr("The calibration in use")))
    , m_notes(named(makeParagraph({}, Tone::Muted), "calibrationNotes", tr("Notes on the calibration")))
{
    const auto makeButton = [this](const QString& text, const char* name, const QString& spoken, auto act) {
        auto* button = named(new QPushButton(text), name, spoken);
        button->setToolTip(plainTooltip(spoken + '.'));
        connect(button, &QPushButton::clicked, this, act);
        return button;
    };
    auto* controls = new QWidget;
    auto* row = new QHBoxLayout(controls);
    row->setContentsMargins({});
    row->addWidget(makeButton(tr("Calibrate"), "calibrate",
                              tr("Run the model once on the data chosen at the top, and round by what its layers read"),
                              &CalibrationPanel::calibrate));
    row->addWidget(makeButton(tr("Open…"), "openCalibration", tr("Use a calibration, or a file from llama-imatrix"),
                              &CalibrationPanel::open));
    row = new QHBoxLayout(m_current);
    row->setContentsMargins({});
    row->addWidget(m_name, 1);
    row->addWidget(makeButton(tr("Save…"), "saveCalibration",
                              tr("Save a copy, which llama-quantize --imatrix takes too"), &CalibrationPanel::save));
    row->addWidget(makeButton(tr("Remove"), "removeCalibration", tr("Round without it"), [this] {
        use(tr("Remove the %1").arg(qs(m_document.plan().options.importance->noun())), nullptr);
    }));
    // Notes can run long, so they scroll.
    auto* notes = new QScrollArea;
    notes->setWidgetResizable(true);
    notes->setWidget(m_notes);
    notes->setMinimumHeight(3 * fontMetrics().lineSpacing() + 4);
    m_notes->setAlignment(Qt::AlignTop);

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(4);
    layout->addWidget(makeLabel(tr("Calibration"), Tone::Heading));
    layout->addWidget(controls);
    layout->addWidget(m_run);
    layout->addWidget(m_current);
    layout->addWidget(notes, 1);
    connect(m_run, &RunStatus::runningChanged, controls, &QWidget::setHidden);
    connect(&document, &Document::planChanged, this, &CalibrationPanel::refresh);
    refresh();
}

void CalibrationPanel::refresh()
{
    const ImportancePtr& importance = m_document.plan().options.importance;
    m_current->setVisible(importance != nullptr);
    if (!importance) {
        m_name->clear();
        m_notes->setText(tr("Calibrating runs the model once, so that rounding errors can be made to cancel. "
                            "The same size then gives a far more faithful model."));
        return;
    }
    const bool saysItsData = importance->tokens() > 0 && !importance->dataset().empty();
    m_name->setText(saysItsData
                        ? tr("%1 from %2").arg(qs(countOf(importance->tokens(), "token")), qs(importance->dataset()))
                        : pathText(importance->file()->location().filename()));
    std::vector<std::string> notes = importance->notes();
    notes.emplace_back(importance->isCalibration()
                           ? kWhyMseRises
                           : "An importance matrix steers each block's rounding. A calibration does better.");
    m_notes->setText(joinedLines(notes));
}

void CalibrationPanel::calibrate()
{
    m_run->start([model = m_document.sharedModel(), run = runChoiceOf(m_document)](
                     const Task& task) { return tierscope::calibrate(*model, {run}, task); },
                 [this](const Calibrated& made) {
                     use(tr("Calibrate"), made.calibration);
                     std::vector<std::string> notes = made.notes;
                     if (made.whyNoFeedback)
                         notes.push_back(utf8Of(describe(*made.whyNoFeedback)));
                     if (!notes.empty())
                         emit m_document.noticed(joinedLines(notes));
                 });
}

void CalibrationPanel::open()
{
    const QString path =
        QFileDialog::getOpenFileName(this, tr("A calibration or an importance matrix"),
                                     pathText(m_document.model().source().defaultOutputPath().parent_path()));
    if (path.isEmpty())
        return;
    m_notes->setText(tr("Reading…"));
    m_loading.start(
        [model = m_document.sharedModel(), path = pathOf(path)](const std::stop_token&) {
            return openImportance(path, *model, std::nullopt);
        },
        [this](const ImportancePtr& importance) { use(tr("Use the %1").arg(qs(importance->noun())), importance); },
        [this](const QString& message) {
            refresh();
            emit m_document.failed(message);
        });
}

void CalibrationPanel::save()
{
    const ImportancePtr importance = m_document.plan().options.importance;
    const QString suffix = importance->isCalibration() ? "calibration" : "imatrix";
    const QString path = askWhereToSave(
        *this,
        {tr("Save the %1").arg(qs(importance->noun())),
         pathText(
             std::filesystem::path(m_document.model().source().defaultOutputPath()).replace_extension(pathOf(suffix))),
         QString("%1 (*.%2)").arg(capitalised(qs(importance->noun())), suffix)});
    if (!path.isEmpty())
        m_document.writeFile(pathOf(path),
                             [model = m_document.sharedModel(), importance, path](const std::stop_token&) {
                                 saveCalibration(*model, *importance, pathOf(path));
                             });
}

void CalibrationPanel::use(const QString& action, const ImportancePtr& importance)
{
    PlanOptions options = m_document.plan().options;
    options.importance = importance;
    m_document.setOptions(action, options);
}

} // namespace tierscope::ui
