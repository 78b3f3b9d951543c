#pragma once

#include "document/document.h"
#include "model/module_tree.h"

#include <QTimer>
#include <QTreeWidget>

namespace tierscope::ui {

/// The model's modules, each with its size and error under the plan. Choosing one selects its tensors.
class StructureTree : public QTreeWidget {
    Q_OBJECT

public:
    explicit StructureTree(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    /// A module's children are made when it is first opened.
    void fill(QTreeWidgetItem* item);
    QTreeWidgetItem* add(QTreeWidgetItem* parent, Module module);
    void showFigures(QTreeWidgetItem& item, const Module& module);
    void refresh();

    Document& m_document;
    std::map<QTreeWidgetItem*, Module> m_modules;
    QTimer m_pause;
};

} // namespace tierscope::ui
