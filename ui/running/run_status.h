#pragma once

#include "document/document.h"
#include "running/set_up_offer.h"

#include <QWidget>

class QLabel;
class QProgressBar;

namespace tierscope::ui {

/// Work that runs a model, with its progress, the time left and a button to cancel it. It is hidden while idle.
/// If a runtime is missing, it offers to set that up and then starts the work again.
class RunStatus : public QWidget {
    Q_OBJECT

public:
    /// The words go under the bar, or beside it in a wide and low place.
    RunStatus(Document& document, const char* name, Qt::Orientation orientation = Qt::Vertical);

    /// `work` takes a Task and owns all that it reads. Its result goes to `deliver` on the GUI thread.
    template <typename Work, typename Deliver>
    void start(const Work& work, const Deliver& deliver)
    {
        run([work, deliver](const Task& task) -> std::function<void()> {
            return
                [result = std::make_shared<decltype(work(task))>(work(task)), deliver] { deliver(std::move(*result)); };
        });
    }

signals:
    void runningChanged(bool isRunning);

private:
    using ErasedWork = std::function<std::function<void()>(const Task&)>;

    void run(const ErasedWork& work, const Preliminary& first = {});
    void setRunning(bool isRunning);
    void showProgress(const Progress& progress);

    Document& m_document;
    QLabel* m_status;
    QProgressBar* m_bar;

    Job m_job;
};

} // namespace tierscope::ui
