#pragma once

#include <QFrame>
#include <functional>

class QLabel;
class QPushButton;

namespace tierscope::ui {

/// A strip for a note or a failure, which stays until it is dismissed or replaced.
class Banner : public QFrame {
    Q_OBJECT

public:
    Banner();

    /// Empty hides the banner, unless it shows a failure.
    void showNote(const QString& text);
    /// A note with a button.
    void showOffer(const QString& text, const QString& label, std::function<void()> accept);
    void showFailure(const QString& text);
    void dropFailure();

private:
    QLabel* m_text;
    QPushButton* m_button;
    std::function<void()> m_accept;
    bool m_isFailure = false;
};

} // namespace tierscope::ui
