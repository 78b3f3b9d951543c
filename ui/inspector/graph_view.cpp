#include "inspector/graph_view.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"

#include <QAbstractButton>
#include <QPainter>
#include <QPainterPath>
#include <QVBoxLayout>

namespace tierscope::ui {

namespace {

constexpr int kGutter = 30;
constexpr size_t kMostNeighbours = 12;

} // namespace

class GraphView::Card : public QAbstractButton {
public:
    enum class Kind : uint8_t { Operator, Weight, Plain, Centre };

    Card(Kind kind, const QString& title, const QString& detail)
        : m_kind(kind)
        , m_detail(detail)
    {
        named(this, kind == Kind::Centre ? "graphNode" : "graphNeighbour", title);
        setAccessibleDescription(detail);
        setToolTip(plainTooltip(detail, title));
        setAttribute(Qt::WA_Hover);
        setFixedHeight(2 * fontMetrics().height() + 8);
        const bool leads = kind == Kind::Operator || kind == Kind::Weight;
        setCursor(leads ? Qt::PointingHandCursor : Qt::ArrowCursor);
        setFocusPolicy(leads ? Qt::TabFocus : Qt::NoFocus);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        const bool isLit = hasFocus() || (underMouse() && focusPolicy() != Qt::NoFocus);
        painter.setPen(QPen(isLit || m_kind == Kind::Centre ? theme().accent : theme().line, 1,
                            m_kind == Kind::Plain ? Qt::DashLine : Qt::SolidLine));
        painter.setBrush(m_kind == Kind::Centre         ? theme().selection
                             : m_kind == Kind::Weight   ? theme().notice
                             : m_kind == Kind::Operator ? theme().band
                                                        : theme().surface);
        painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6);
        const QRect inside = rect().adjusted(9, 4, -6, -4);
        painter.setFont(scaledFont(font(), 1, m_kind == Kind::Plain ? QFont::Normal : QFont::DemiBold));
        painter.setPen(theme().text);
        painter.drawText(inside, Qt::AlignTop,
                         painter.fontMetrics().elidedText(accessibleName(), Qt::ElideLeft, inside.width()));
        painter.setFont(scaledFont(font(), 0.88));
        painter.setPen(theme().muted);
        painter.drawText(inside, Qt::AlignBottom,
                         painter.fontMetrics().elidedText(m_detail, Qt::ElideMiddle, inside.width()));
    }

private:
    Kind m_kind;
    QString m_detail;
};

/// Cards in a column, with the arrows between them in the margin.
class GraphView::Page : public QWidget {
public:
    Page()
        : m_layout(new QVBoxLayout(this))
    {
        m_layout->setContentsMargins(12, 8, 10, 8);
        m_layout->setSpacing(6);
        m_layout->setAlignment(Qt::AlignTop);
    }

    void add(QWidget* card) { m_layout->addWidget(card); }

    void addCentre(Card* card)
    {
        m_layout->addSpacing(8);
        add(m_centre = card);
        m_layout->addSpacing(8);
    }

    void addNeighbour(Card* card)
    {
        auto* row = new QHBoxLayout;
        row->setContentsMargins(kGutter, 0, 0, 0);
        row->addWidget(card);
        m_layout->addLayout(row);
        m_neighbours.push_back(card);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        for (const Card* card : m_neighbours) {
            const bool isInput = card->y() < m_centre->y();
            const QPointF side(card->x() - (isInput ? 0 : 4), card->geometry().center().y() + 0.5);
            const QPointF end(m_centre->x() + 14.5, isInput ? m_centre->y() - 4 : m_centre->geometry().bottom() + 1);
            QPainterPath path(side);
            path.lineTo(end.x() + 6, side.y());
            path.quadTo({end.x(), side.y()}, {end.x(), side.y() + (isInput ? 6 : -6)});
            path.lineTo(end);
            painter.strokePath(path, QPen(theme().faint, 1.2));
            drawArrow(painter, isInput ? end : side, isInput ? Qt::DownArrow : Qt::RightArrow, theme().muted);
        }
    }

private:
    QVBoxLayout* m_layout;
    Card* m_centre = nullptr;
    std::vector<Card*> m_neighbours;
};

GraphView::GraphView(Document& document)
    : m_document(document)
{
    named(this, "graph", tr("The operator that reads the tensor"));
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(&document, &Document::selectionChanged, this, &GraphView::followSelection);
}

void GraphView::showEvent(QShowEvent* /*event*/)
{
    if (m_graph || m_job.isRunning())
        return followSelection();
    showNotice(tr("Reading the graph…"));
    m_job.start([model = m_document.sharedModel()](const std::stop_token&) { return model->source().operatorGraph(); },
                [this](OperatorGraph graph) {
                    m_graph = std::move(graph);
                    followSelection();
                },
                m_document.reportFailure());
}

void GraphView::followSelection()
{
    const std::optional<size_t> tensor = m_document.current();
    if (!m_graph || !isVisible() || (std::exchange(m_tensor, tensor) == tensor && m_node))
        return;
    if (!tensor || m_graph->readers[*tensor].empty())
        return showNotice(tensor ? tr("No operator reads this tensor.")
                                 : tr("Select a tensor to see the operator that reads it."));
    const std::vector<size_t>& readers = m_graph->readers[*tensor];
    showNode(m_node && std::ranges::count(readers, *m_node) > 0 ? *m_node : readers.front());
}

void GraphView::showNotice(const QString& text)
{
    m_node.reset();
    auto* page = new Page;
    page->add(makeParagraph(text, Tone::Muted));
    setWidget(page);
}

/// A walk that comes to a weight selects it.
void GraphView::walkTo(size_t node)
{
    if (!m_graph)
        return;
    const OperatorGraph& graph = *m_graph;
    m_node = node;
    for (const size_t input : graph.nodes[node].inputs) {
        if (const std::optional<size_t> tensor = graph.values[input].tensor;
            tensor && m_document.tensor(*tensor).isAdjustable()) {
            m_tensor = tensor;
            m_document.select({*tensor});
            break;
        }
    }
    showNode(node);
    setFocus();
}

GraphView::Card* GraphView::cardOf(size_t node, const QString& detail)
{
    auto* card = new Card(Card::Kind::Operator, m_graph ? qs(m_graph->nodes[node].type) : QString(), detail);
    // Queued, since the walk deletes the card.
    connect(card, &Card::clicked, this, [this, node] { walkTo(node); }, Qt::QueuedConnection);
    return card;
}

void GraphView::showNode(size_t number)
{
    if (!m_graph)
        return;
    const OperatorGraph& graph = *m_graph;
    const OperatorGraph::Node& node = graph.nodes[number];
    m_node = number;
    auto* page = new Page;
    const auto withShape = [](const OperatorGraph::Value& value, const QString& name) {
        return value.shape.empty() ? name : name.isEmpty() ? qs(value.shape) : qs(value.shape) + " · " + name;
    };
    const auto addCount = [page](size_t count) {
        if (count > kMostNeighbours)
            page->add(makeLabel(tr("and %1 more").arg(count - kMostNeighbours), Tone::Muted));
    };
    for (const size_t input : std::span(node.inputs).first(std::min(node.inputs.size(), kMostNeighbours))) {
        const OperatorGraph::Value& value = graph.values[input];
        if (value.producer) {
            page->addNeighbour(cardOf(*value.producer, withShape(value, qs(graph.nodes[*value.producer].name))));
        } else if (const std::optional<size_t> tensor = value.tensor; tensor && m_document.tensor(*tensor).isListed()) {
            auto* card = new Card(Card::Kind::Weight, qs(m_document.tensor(*tensor).label),
                                  withShape(value, qs(roleName(m_document.tensor(*tensor).role))));
            connect(card, &Card::clicked, this, [this, tensor] { m_document.select({*tensor}); }, Qt::QueuedConnection);
            page->addNeighbour(card);
        } else {
            page->addNeighbour(new Card(Card::Kind::Plain,
                                        tensor ? qs(m_document.tensor(*tensor).label) : qs(value.name),
                                        withShape(value, value.isConstant ? tr("constant") : tr("input"))));
        }
    }
    addCount(node.inputs.size());
    page->addCentre(new Card(Card::Kind::Centre, qs(node.type), qs(node.name)));
    size_t count = 0;
    for (const size_t output : node.outputs) {
        const OperatorGraph::Value& value = graph.values[output];
        if (value.readers.empty() && ++count <= kMostNeighbours)
            page->addNeighbour(new Card(Card::Kind::Plain, qs(value.name), withShape(value, tr("output"))));
        for (const size_t reader : value.readers) {
            if (++count <= kMostNeighbours)
                page->addNeighbour(cardOf(reader, withShape(value, qs(graph.nodes[reader].name))));
        }
    }
    addCount(count);
    std::vector<size_t> others = m_tensor ? graph.readers[*m_tensor] : std::vector<size_t>();
    if (std::erase(others, number) > 0 && !others.empty()) {
        page->add(makeLabel(tr("The same weight is also read by"), Tone::Muted));
        for (const size_t other : std::span(others).first(std::min(others.size(), kMostNeighbours)))
            page->add(cardOf(other, qs(graph.nodes[other].name)));
        addCount(others.size());
    }
    setWidget(page);
}

} // namespace tierscope::ui
