#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

class DepthPlot : public ThemedPlot {
public:
    DepthPlot(Document& document, bool showsSelection)
        : ThemedPlot("depthPlot", tr("Error by layer and role"))
        , m_document(document)
        , m_showsSelection(showsSelection)
    {
        makeLogarithmic(yAxis);
        yAxis->ticker()->setTickCount(3);
        yAxis->setLabel(tr("MSE"));
        xAxis->setLabel(tr("layer"));
        useWholeNumbers(xAxis);
        xAxis->ticker()->setTickCount(12);
        setToolTip(plainTooltip(tr("The planned tiers' error, a line for each role. Click a point to select its "
                                   "tensor. Several stacks of layers follow one another.")));
        // The selection's rings are then painted without the lines under them.
        layer("legend")->setMode(QCPLayer::lmBuffered);
        m_pace.setSingleShot(true);
        connect(&m_pace, &QTimer::timeout, this, &ThemedPlot::invalidate);
        // Figures arrive many times a second, and a deep model has thousands of points.
        connect(&document, &Document::figuresChanged, this, [this] {
            if (!m_pace.isActive())
                m_pace.start(m_points.size() < 500 ? 100 : 1000);
        });
        connect(&document, &Document::planChanged, this, [this] { m_pace.start(m_points.size() < 500 ? 0 : 100); });
        connect(&document, &Document::selectionChanged, this,
                [this] { m_points.empty() ? replot(rpQueuedReplot) : layer("legend")->replot(); });
    }

private:
    struct Point {
        size_t tensor;
        double depth;
        double mse;
    };

    static QColor colourOfLine(size_t index)
    {
        static constexpr std::array<QRgb, 8> colours{0x3B7DD8, 0x10A37A, 0xE69F00, 0xCC79A7,
                                                     0x56B4E9, 0xD55E00, 0x8F6BDB, 0x8A94A3};
        return {colours[index % colours.size()]};
    }

    QString populate() override
    {
        m_points.clear();
        m_roles.clear();
        std::map<Role, QVector<QCPGraphData>> lines;
        std::string_view group;
        double depth = -1;
        for (const size_t index : m_document.readingOrder()) {
            const Tensor& tensor = m_document.tensor(index);
            if (tensor.layer < 0 || !tensor.isAdjustable())
                continue;
            if (std::exchange(group, tensor.group) != tensor.group)
                depth = std::max<double>(depth + 1, tensor.layer);
            const Tier* tier = m_document.outcome(index).tier;
            if (const Cell* cell = tier ? m_document.cell(index, *tier) : nullptr;
                cell && cell->measurement && cell->measurement->mse > 0) {
                m_points.push_back({index, depth, cell->measurement->mse});
                lines[tensor.role].append({depth, cell->measurement->mse});
            }
        }
        if (depth < 0)
            return tr("This model's tensors are not named by layer.");
        if (m_points.empty())
            return m_document.stage() == AnalysisUpdate::Stage::Estimating
                ? tr("Measuring…")
                : tr("The plan changes no layer, so there is no error to show.");
        int legendWidth = 0;
        for (const auto& [role, data] : lines) {
            QCPGraph* line = addGraph();
            // Qt draws wide or smooth lines slowly.
            line->setPen(QPen(colourOfLine(m_roles.size()), depth < 100 ? 1.5 : 0));
            line->setAntialiased(depth < 100);
            if (depth < 50)
                line->setScatterStyle({QCPScatterStyle::ssDisc, 3});
            line->data()->set(data, true);
            m_roles.push_back(qs(roleName(role)));
            legendWidth = std::max(legendWidth, QFontMetrics(smallFont()).horizontalAdvance(m_roles.back()));
        }
        m_legendWidth = legendWidth + 24;
        const size_t legendColumns = (m_roles.size() + kLegendRows - 1) / kLegendRows;
        axisRect()->setMinimumMargins({4, 8, 12 + m_legendWidth * static_cast<int>(legendColumns), 2});
        const auto [least, most] = std::ranges::minmax(m_points, {}, &Point::mse);
        fitRange(xAxis, {0, depth}, 0.02, 0.02);
        fitRange(yAxis, {least.mse, most.mse}, 0.08, 0.08);
        return {};
    }

    void paintOverlay(QPainter& painter) override
    {
        const int height = painter.fontMetrics().height();
        for (size_t index = 0; index < m_roles.size(); ++index) {
            const QPoint corner(axisRect()->right() + 14 + static_cast<int>(index / kLegendRows) * m_legendWidth,
                                6 + static_cast<int>(index % kLegendRows) * height);
            painter.setPen(Qt::NoPen);
            painter.setBrush(colourOfLine(index));
            painter.drawEllipse(QPointF(corner.x() + 4, corner.y() + height / 2.0), 3.5, 3.5);
            painter.setPen(theme().muted);
            painter.drawText(QRect(corner + QPoint(12, 0), QSize(m_legendWidth, height)), Qt::AlignVCenter,
                             m_roles[index]);
        }
        // Ringing every point of a large selection would only hide them.
        const std::vector<size_t>& selection = m_document.selection();
        painter.setPen(QPen(theme().text, 1.5));
        painter.setBrush(Qt::NoBrush);
        for (const Point& point : m_points) {
            if (m_showsSelection && selection.size() <= 100 && std::ranges::count(selection, point.tensor) > 0)
                painter.drawEllipse(pixelOf(point.depth, point.mse), 4.5, 4.5);
        }
    }

    const Point* pointAt(QPointF position) const
    {
        return nearestTo(position, m_points, [this](const Point& point) { return pixelOf(point.depth, point.mse); });
    }

    QString tooltipAt(QPointF position) override
    {
        const Point* point = pointAt(position);
        return point ? plainTooltip(totalsOf(m_document, {&point->tensor, 1}, nullptr).description(),
                                    tr("%1 as %2")
                                        .arg(qs(m_document.tensor(point->tensor).label),
                                             qs(m_document.outcome(point->tensor).name)))
                     : QString();
    }

    void clickAt(QPointF position) override
    {
        if (const Point* point = pointAt(position))
            m_document.select({point->tensor});
    }

    static constexpr size_t kLegendRows = 7;

    Document& m_document;
    bool m_showsSelection;
    std::vector<Point> m_points;
    std::vector<QString> m_roles;
    int m_legendWidth = 0;
    QTimer m_pace;
};

} // namespace

QWidget* makeDepthPlot(Document& document, bool showsSelection)
{
    return new DepthPlot(document, showsSelection);
}

} // namespace tierscope::ui
