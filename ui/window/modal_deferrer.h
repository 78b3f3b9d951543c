#pragma once

#include <QTimer>

#include <functional>

namespace tierscope::ui {

/// Puts a step off until no dialog or menu is up. Their callers wait in event loops of their own, in the middle of
/// functions that go on to use the document and its views, so nothing may be freed before they have returned.
class ModalDeferrer {
public:
    /// The step also waits for as long as `isBusy` says so.
    explicit ModalDeferrer(std::function<bool()> isBusy);

    /// Takes the step now if it can, and otherwise in place of any that is waiting.
    void await(std::function<void()> step);
    void cancel();
    bool isNow() const;

private:
    void attempt();

    std::function<bool()> m_isBusy;
    std::function<void()> m_step;
    QTimer m_poll;
};

} // namespace tierscope::ui
