#pragma once

#include "document/document.h"

class QMenu;

namespace tierscope::ui {

/// Writes the document out for people: a web page, the table, and a model card. Files are written in the background.
class Reports : public QObject {
    Q_OBJECT

public:
    Reports(Document& document, QWidget& window, QMenu& menu, QObject* parent);

private:
    QString suggestedName(const QString& ending) const;
    void saveTable();
    void saveCard();
    void savePage();

    Document& m_document;
    QWidget& m_window;
};

} // namespace tierscope::ui
