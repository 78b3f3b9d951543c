#pragma once

#include "document/tensor_detail.h"

#include <QScrollArea>

class QGridLayout;
class QLabel;

namespace tierscope::ui {

/// Everything about the current tensor, and why it resists quantisation if it does.
class Inspector : public QScrollArea {
    Q_OBJECT

public:
    explicit Inspector(Document& document);

    QSize sizeHint() const override;

private:
    QWidget* makeSaveButtons();
    void refresh();
    void showStatistics();
    void save(bool decoded);

    Document& m_document;
    TensorDetail m_detail;
    QLabel* m_title;
    QLabel* m_subtitle;
    QLabel* m_insight;
    QLabel* m_statisticsTitle;
    QGridLayout* m_statistics;
    QLabel* m_sentence;
    QWidget* m_saveButtons;
    QWidget* m_choice;
    /// All that needs the tensor's values, and within it what needs a calibration.
    QWidget* m_values;
    QWidget* m_inputs = nullptr;
};

} // namespace tierscope::ui
