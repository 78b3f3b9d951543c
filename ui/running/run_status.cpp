#include "running/run_status.h"

#include "common/widgets.h"
#include "runtimes/onnx/python_environment.h"

#include <QGridLayout>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>

namespace tierscope::ui {

constexpr int kProgressSteps = 1000;

RunStatus::RunStatus(Document& document, const char* name, Qt::Orientation orientation)
    : m_document(document)
    , m_status(named(makeParagraph({}, Tone::Muted), name, tr("What is being done")))
    , m_bar(named(new QProgressBar, "runProgress", tr("Progress")))
{
    auto* cancel = named(new QPushButton(tr("Cancel")), "cancelRun", tr("Cancel"));
    m_bar->setTextVisible(false);
    m_bar->setRange(0, kProgressSteps);
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins({});
    layout->setVerticalSpacing(2);
    layout->addWidget(m_bar, 0, 0);
    layout->addWidget(cancel, 0, 1);
    if (orientation == Qt::Vertical) {
        layout->addWidget(m_status, 1, 0, 1, 2);
        layout->setRowStretch(1, 1);
        m_status->setAlignment(Qt::AlignTop);
    } else {
        layout->addWidget(m_status, 0, 2);
        layout->setColumnStretch(2, 2);
        m_status->setWordWrap(false);
    }
    layout->setColumnStretch(0, 1);
    connect(cancel, &QPushButton::clicked, this, [this] {
        // Work that has written its file by now still delivers.
        m_status->setText(tr("Stopping…"));
        m_job.interrupt([this] { setRunning(false); });
    });
    hide();
}

void RunStatus::setRunning(bool isRunning)
{
    m_timeLeft = {};
    m_activity = tr("Starting");
    m_status->setText(isRunning ? m_activity + "…" : QString());
    m_bar->setValue(0);
    setVisible(isRunning);
    emit runningChanged(isRunning);
}

void RunStatus::showActivity(const QString& activity)
{
    m_activity = activity;
    m_status->setText(activity + "…");
}

void RunStatus::showProgress(double share)
{
    m_bar->setValue(qRound(share * kProgressSteps));
    if (const std::string left = m_timeLeft.at(share); !left.empty())
        m_status->setText(QString("%1… %2").arg(m_activity, qs(left)));
}

void RunStatus::run(const ErasedWork& work, bool makesEnvironment)
{
    setRunning(true);
    m_job.start(
        [this, work, makesEnvironment](const std::stop_token& stop) -> std::function<void()> {
            const Task task{
                .stop = stop,
                .progress = [this, stop](double share) { Job::post(stop, [this, share] { showProgress(share); }); },
                .status = [this, stop](
                              const std::string& text) { Job::post(stop, [this, text] { showActivity(qs(text)); }); },
                .stage =
                    [this, stop](const std::string& text) {
                        Job::post(stop, [this, text] {
                            m_timeLeft = {};
                            showActivity(qs(text));
                        });
                    }};
            if (makesEnvironment)
                createPythonEnvironment(task);
            try {
                return work(task);
            } catch (const MissingEnvironment&) {
                task.throwIfCancelled();
                return [this, work] { offerEnvironment(work); };
            }
        },
        [this](const std::function<void()>& finish) {
            setRunning(false);
            finish();
        },
        [this](const QString& message) {
            setRunning(false);
            emit m_document.failed(message);
        });
}

void RunStatus::offerEnvironment(const ErasedWork& work)
{
    auto* question = new QMessageBox(QMessageBox::Question, tr("ONNX Runtime"), qs(environmentOffer()),
                                     QMessageBox::Cancel, window());
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* download = question->addButton(tr("Download"), QMessageBox::AcceptRole);
    question->setDefaultButton(download);
    connect(download, &QPushButton::clicked, this, [this, work] { run(work, true); });
    question->open();
}

} // namespace tierscope::ui
