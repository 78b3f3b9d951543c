#pragma once

#include "common/job.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QPushButton;
class QTreeWidget;

namespace tierscope::ui {

/// The Settings page that lists what the cache holds, clears it, and takes its limit.
class CachePage : public QWidget {
    Q_OBJECT

public:
    /// The dialog reads and saves the field.
    explicit CachePage(QLineEdit* limit);

private:
    void refresh(bool clears);

    QTreeWidget* m_kinds;
    QLabel* m_total;
    QPushButton* m_clear;
    Job m_job;
};

} // namespace tierscope::ui
