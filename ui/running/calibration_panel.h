#pragma once

#include "document/document.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace tierscope::ui {

class RunStatus;

/// Makes, opens, saves and removes the plan's calibration, or the importance matrix that stands in its place.
class CalibrationPanel : public QWidget {
    Q_OBJECT

public:
    explicit CalibrationPanel(Document& document);

private:
    void refresh();
    void calibrate();
    void open();
    void save();
    void use(const QString& action, const ImportancePtr& importance);

    Document& m_document;
    RunStatus* m_run;
    QWidget* m_current;
    QLabel* m_name;
    QLabel* m_notes;
    Job m_loading;
};

} // namespace tierscope::ui
