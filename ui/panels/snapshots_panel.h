#pragma once

#include "panels/tensor_list.h"

class QComboBox;
class QLabel;
class QLineEdit;

namespace tierscope::ui {

/// Named copies of the plan, and any two plans side by side.
class SnapshotsPanel : public QWidget {
    Q_OBJECT

public:
    explicit SnapshotsPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    struct Side {
        QComboBox* choice = nullptr;
        QLabel* figures = nullptr;
        Job job;
    };

    const Plan& planOf(const Side& side) const;
    void keep();
    void listSnapshots();
    void compare();

    Document& m_document;
    QLineEdit* m_name;
    std::array<Side, 2> m_sides;
    QLabel* m_status;
    TensorList* m_differences;
};

} // namespace tierscope::ui
