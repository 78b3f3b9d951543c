#include "window/modal_deferrer.h"

#include <QApplication>
#include <QThread>

#include <utility>

namespace tierscope::ui {

ModalDeferrer::ModalDeferrer(std::function<bool()> isBusy)
    : m_isBusy(std::move(isBusy))
{
    // Qt has no signal for the end of an inner event loop.
    m_poll.setInterval(30);
    QObject::connect(&m_poll, &QTimer::timeout, &m_poll, [this] { attempt(); });
}

void ModalDeferrer::await(std::function<void()> step)
{
    m_step = std::move(step);
    m_poll.start();
    attempt();
}

void ModalDeferrer::cancel()
{
    m_poll.stop();
    m_step = nullptr;
}

bool ModalDeferrer::isNow() const
{
    // A dialog's loop still delivers events for a moment after the dialog has gone.
    return QThread::currentThread()->loopLevel() <= 1 && !QApplication::activeModalWidget()
        && !QApplication::activePopupWidget() && !m_isBusy();
}

void ModalDeferrer::attempt()
{
    if (!isNow())
        return;
    m_poll.stop();
    std::exchange(m_step, nullptr)();
}

} // namespace tierscope::ui
