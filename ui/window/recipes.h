#pragma once

#include "document/document.h"

class QMenu;

namespace tierscope::ui {

/// Carries a mix in and out without the model: llama-quantize's recipes, and other models' plans.
class Recipes : public QObject {
    Q_OBJECT

public:
    Recipes(Document& document, QWidget& window, QMenu& menu, QObject* parent);

private:
    void save();
    void apply();

    Document& m_document;
    QWidget& m_window;
    Job m_reading;
};

} // namespace tierscope::ui
