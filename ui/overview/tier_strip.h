#pragma once

#include "matrix/matrix_model.h"

#include <QWidget>

class QPushButton;

namespace tierscope::ui {

/// A button for each of the matrix's tiers, with its key, and one for the plan's. A click puts that tier in view.
class TierStrip : public QWidget {
    Q_OBJECT

public:
    TierStrip(Document& document, const MatrixModel& matrix);

    /// For a view that no tier applies to.
    void setIdle(bool isIdle);

signals:
    void clicked();

private:
    void refresh();
    void choose(const Tier* tier);

    Document& m_document;
    const MatrixModel& m_matrix;
    /// The first is the plan's, and the others are in the order of the model's tiers.
    std::vector<QPushButton*> m_buttons;
    bool m_isIdle = false;
};

} // namespace tierscope::ui
