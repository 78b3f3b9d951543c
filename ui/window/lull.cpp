#include "window/lull.h"

#include <QApplication>
#include <QThread>

#include <utility>

namespace tierscope::ui {

Lull::Lull(std::function<bool()> isBusy)
    : m_isBusy(std::move(isBusy))
{
    // Qt has no signal for the end of an inner event loop.
    m_poll.setInterval(30);
    QObject::connect(&m_poll, &QTimer::timeout, &m_poll, [this] { attempt(); });
}

void Lull::await(std::function<void()> step)
{
    m_step = std::move(step);
    m_poll.start();
    attempt();
}

void Lull::cancel()
{
    m_poll.stop();
    m_step = nullptr;
}

bool Lull::isNow() const
{
    // A dialog's loop still delivers events for a moment after the dialog has gone.
    return QThread::currentThread()->loopLevel() <= 1 && !QApplication::activeModalWidget()
        && !QApplication::activePopupWidget() && !m_isBusy();
}

void Lull::attempt()
{
    if (!isNow())
        return;
    m_poll.stop();
    std::exchange(m_step, nullptr)();
}

} // namespace tierscope::ui
