#include "common/job.h"

#include "base/error.h"
#include "base/stop_scope.h"
#include "planning/fit.h"
#include "tasks/thread_pool.h"
#include "tasks/time_left.h"

#include <QCoreApplication>

#include <utility>

namespace tierscope::ui {

void runInBackground(std::function<void()> work)
{
    // Work that is under way posts to the application, which must outlive it.
    [[maybe_unused]] static const bool isAwaited = (qAddPostRoutine(waitForPool), true);
    runOnPool(std::move(work));
}

void runInGui(std::function<void()> work)
{
    if (QCoreApplication* application = QCoreApplication::instance())
        QMetaObject::invokeMethod(application, std::move(work), Qt::QueuedConnection);
}

QString describe(const Error& error)
{
    if (const auto* small = dynamic_cast<const BudgetTooSmall*>(&error))
        return QString::fromUtf8(small->brief());

    const auto wording = [&] {
        using enum Remedy;
        switch (error.remedy()) {
        case SetUpLlama:
        case SetUpCapture:
        case SetUpPython: return QObject::tr(" Best mix offers to set that up.");
        case SetUpConverter: return QObject::tr(" Open it again to be offered llama.cpp's converter.");
        case DropProjector:
            return QObject::tr(" Set Projector to none, under Options, to export the language model alone.");
        case Calibrate: return QObject::tr(" Calibrate the model first.");
        case NameTokenizer:
            return QObject::tr(" Put one there, or choose pictures, sounds or .npy inputs to run it on.");
        case RunOnQuestions: return QObject::tr(" Choose questions to run it on.");
        case RunOnArrays: return QObject::tr(" Choose a folder of .npy inputs to run it on.");
        case GiveSampleRate:
        case GivePreparation: return QObject::tr(" Choose the folder again, and say how its files are prepared.");
        case RepeatInLlamaArguments:
            return QObject::tr(" If it is meant, repeat it in Settings, among llama.cpp's arguments.");
        case None:
        case Replace:
        case AssignTier: break;
        }
        return QString();
    };
    return QString::fromUtf8(error.what()) + wording();
}

Task watchedTask(const std::stop_token& stop, std::function<void(const Progress&)> show)
{
    struct State {
        Progress progress;
        TimeLeft timeLeft;
    };
    const auto state = std::make_shared<State>();
    const auto send = [stop, state, show = std::move(show)] {
        Job::post(stop, [show, progress = state->progress] { show(progress); });
    };
    return {.stop = stop,
            .progress =
                [state, send](double share) {
                    const int shown = state->progress.step();
                    state->progress.share = share;
                    state->progress.timeLeft = QString::fromStdString(state->timeLeft.at(share));
                    if (state->progress.step() != shown)
                        send();
                },
            .status =
                [state, send](const std::string& sentence) {
                    state->progress.activity = QString::fromStdString(sentence);
                    send();
                },
            .stage =
                [state, send](const std::string& stage) {
                    *state = {{QString::fromStdString(stage), QString::fromStdString(stage)}};
                    send();
                }};
}

void Job::cancel()
{
    m_stop.request_stop();
    m_abandoned.request_stop();
    m_onStopped = nullptr;
    m_isRunning = false;
}

void Job::interrupt(std::function<void()> stopped)
{
    m_onStopped = std::move(stopped);
    m_stop.request_stop();
}

void Job::post(const std::stop_token& stop, std::function<void()> report)
{
    runInGui([stop, report = std::move(report)] {
        if (!stop.stop_requested())
            report();
    });
}

void Job::startErased(std::function<std::function<void()>(const std::stop_token&)> work, OnFailure fail)
{
    cancel();
    m_stop = {};
    m_abandoned = {};
    m_isRunning = true;
    runInBackground([this, stop = m_stop.get_token(), abandoned = m_abandoned.get_token(), work = std::move(work),
                     fail = std::move(fail)] {
        std::function<void()> finish;
        try {
            throwIfStopped(stop);
            const StopScope scope(stop);
            finish = work(stop);
        } catch (const Cancelled& error) {
            finish = [this, fail, message = QString::fromUtf8(error.what())] {
                m_onStopped ? std::exchange(m_onStopped, nullptr)() : fail(message);
            };
        } catch (const Error& error) {
            finish = [fail, message = describe(error)] { fail(message); };
        } catch (const std::exception& error) {
            finish = [fail, message = QString::fromUtf8(error.what())] { fail(message); };
        }
        post(abandoned, [this, finish = std::move(finish)] {
            m_isRunning = false;
            finish();
        });
    });
}

} // namespace tierscope::ui
