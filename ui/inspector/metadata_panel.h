#pragma once

#include "document/document.h"

#include <QStringListModel>
#include <QWidget>

class QLineEdit;
class QTreeWidget;

namespace tierscope::ui {

/// The model's metadata, searchable. An array is read from the file only when it is chosen.
class MetadataPanel : public QWidget {
    Q_OBJECT

public:
    explicit MetadataPanel(Document& document);

private:
    void filterEntries();
    void showItems();

    Document& m_document;
    QLineEdit* m_search;
    QTreeWidget* m_entries;
    QWidget* m_itemPane;
    QLineEdit* m_itemSearch;
    QStringListModel m_items;
    Job m_reading;
};

} // namespace tierscope::ui
