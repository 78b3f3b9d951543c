#pragma once

#include <QFrame>

class QLabel;

namespace tierscope::ui {

/// A strip for a note or a failure, which stays until it is dismissed or replaced.
class Banner : public QFrame {
    Q_OBJECT

public:
    Banner();

    /// Empty hides the banner, unless it shows a failure.
    void showNote(const QString& text);
    void showFailure(const QString& text);
    void dropFailure();

private:
    QLabel* m_text;
    bool m_isFailure = false;
};

} // namespace tierscope::ui
