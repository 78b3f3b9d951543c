#pragma once

#include <QScrollArea>

class QLabel;

namespace tierscope::ui {

class Document;

/// Everything about the current tensor.
class Inspector : public QScrollArea {
    Q_OBJECT

public:
    explicit Inspector(Document& document);

    QSize sizeHint() const override;

private:
    void refresh();

    Document& m_document;
    QLabel* m_title;
    QLabel* m_subtitle;
    QLabel* m_figures;
    QLabel* m_sentence;
};

} // namespace tierscope::ui
