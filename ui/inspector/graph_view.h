#pragma once

#include "document/document.h"

#include <QScrollArea>

namespace tierscope::ui {

/// One operator of the model's graph, between what it reads and what reads it. It starts at the current tensor's, and a
/// click on a neighbour walks on.
class GraphView : public QScrollArea {
    Q_OBJECT

public:
    explicit GraphView(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    class Card;
    class Page;

    void followSelection();
    void walkTo(size_t node);
    void showNotice(const QString& text);
    void showNode(size_t number);
    Card* cardOf(size_t node, const QString& detail);

    Document& m_document;
    std::optional<OperatorGraph> m_graph;
    std::optional<size_t> m_node;
    /// The current tensor when the node was last chosen.
    std::optional<size_t> m_tensor;
    Job m_job;
};

} // namespace tierscope::ui
