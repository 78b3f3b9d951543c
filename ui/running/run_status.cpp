#include "running/run_status.h"

#include "common/widgets.h"

#include <QGridLayout>
#include <QProgressBar>
#include <QPushButton>

namespace tierscope::ui {

RunStatus::RunStatus(Document& document, const char* name, Qt::Orientation orientation)
    : m_document(document)
    , m_status(named(makeParagraph({}, Tone::Muted), name, tr("What is being done")))
    , m_bar(named(new QProgressBar, "runProgress", tr("Progress")))
{
    auto* cancel = named(new QPushButton(tr("Cancel")), "cancelRun", tr("Cancel"));
    m_bar->setTextVisible(false);
    m_bar->setRange(0, Progress::kSteps);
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
    m_status->setText(isRunning ? tr("Starting…") : QString());
    m_bar->setValue(0);
    setVisible(isRunning);
    emit runningChanged(isRunning);
}

void RunStatus::showProgress(const Progress& progress)
{
    m_bar->setValue(progress.step());
    m_status->setText(QString("%1… %2")
                          .arg(progress.activity.isEmpty() ? tr("Working") : progress.activity, progress.timeLeft)
                          .trimmed());
}

void RunStatus::run(const ErasedWork& work, const Preliminary& first)
{
    setRunning(true);
    m_job.start(
        [this, work, first](const std::stop_token& stop) -> std::function<void()> {
            const Task task = watchedTask(stop, [this](const Progress& progress) { showProgress(progress); });
            if (first)
                first(task);
            try {
                return work(task);
            } catch (const Error& error) {
                task.throwIfCancelled();
                if (!error.needsSetUp() || first)
                    throw;
                return [this, work, error] {
                    offerSetUp(*this, error, [this, work](const Preliminary& setUp) { run(work, setUp); });
                };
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

} // namespace tierscope::ui
