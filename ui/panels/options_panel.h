#pragma once

#include "document/document.h"

#include <QWidget>

class QComboBox;

namespace tierscope::ui {

/// A control for each option that the model's target heeds, and for the calibration.
class OptionsPanel : public QWidget {
    Q_OBJECT

public:
    explicit OptionsPanel(Document& document);

private:
    QLayout* makeOptionRow(const Option& option);
    void refresh();

    Document& m_document;
    std::vector<std::pair<const Option*, QComboBox*>> m_choices;
};

} // namespace tierscope::ui
