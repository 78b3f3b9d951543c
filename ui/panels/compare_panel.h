#pragma once

#include "panels/tensor_list.h"
#include "planning/comparison.h"

class QLabel;
class QPushButton;

namespace tierscope::ui {

/// Someone's quantised version of the model: each tensor's type and real error, and its mix to adopt.
class ComparePanel : public QWidget {
    Q_OBJECT

public:
    explicit ComparePanel(Document& document);

signals:
    /// With the size of its download.
    void opened(const QString& name, const tierscope::Plan& mix, uint64_t bytes);

private:
    void chooseFile();
    void compareWith(const QString& name);
    void showComparison();

    Document& m_document;
    QLabel* m_status;
    QPushButton* m_open;
    QPushButton* m_openRemote;
    QPushButton* m_adopt;
    TensorList* m_list;
    QString m_name;
    Comparison m_comparison;
    bool m_isMeasured = false;
    Job m_job;
};

} // namespace tierscope::ui
