#pragma once

#include "document/document.h"

#include <QWidget>

class QGridLayout;
class QPushButton;

namespace tierscope::ui {

/// The current tensor at its planned tier and at the one in view, with the button that assigns the latter.
class TierChoice : public QWidget {
    Q_OBJECT

public:
    explicit TierChoice(Document& document);

private:
    void refresh();
    void showRow(int row, const QStringList& texts);

    Document& m_document;
    QGridLayout* m_table;
    QPushButton* m_assign;
};

} // namespace tierscope::ui
