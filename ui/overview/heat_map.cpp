#include "overview/heat_map.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <numeric>

namespace tierscope::ui {

namespace {

constexpr int kMapMargin = 10;
constexpr int kLayerBarHeight = 18;
constexpr int kWidestCell = 170;
constexpr int kTallestCell = 40;

} // namespace

HeatMap::HeatMap(const char* name, const QString& spoken)
{
    named(this, name, spoken);
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setMinimumSize(200, 80);
}

QFont HeatMap::labelFont() const
{
    return scaledFont(font(), 0.85);
}

void HeatMap::setGrid(LayerGrid grid)
{
    m_grid = std::move(grid);
    m_selection.clear();
    m_current.reset();
    setLooks(std::vector<CellLook>(m_grid.cells.size()));
    arrange();
}

void HeatMap::setLooks(std::vector<CellLook> looks, std::vector<double> bars)
{
    m_looks = std::move(looks);
    const bool movesCells = std::exchange(m_bars, std::move(bars)).empty() != m_bars.empty();
    m_paintOrder.resize(m_looks.size());
    std::iota(m_paintOrder.begin(), m_paintOrder.end(), size_t{0});
    if (m_grid.width > m_area.width())
        std::ranges::sort(m_paintOrder, {}, [this](size_t cell) { return m_looks[cell].rank; });
    if (movesCells)
        arrange();
    update();
}

void HeatMap::setNotice(const QString& text)
{
    m_notice = text;
    setAccessibleDescription(text);
    update();
}

void HeatMap::setSelection(const std::vector<size_t>& cells, std::optional<size_t> current)
{
    m_selection = cells;
    m_current = current;
    m_outline.reset();
    update();
}

void HeatMap::arrange()
{
    const QFontMetrics metrics(labelFont());
    m_widestRow = 0;
    for (const std::string& row : m_grid.rows)
        m_widestRow = std::max(m_widestRow, metrics.horizontalAdvance(qs(row)));
    const int top = 2 + metrics.height() * (m_grid.stacks.empty() ? 1 : 2) + (m_bars.empty() ? 0 : kLayerBarHeight + 2);
    m_area = rect().adjusted(kMapMargin + std::min(m_widestRow, width() / 4) + 8, top, -kMapMargin, -2);
    m_area.setWidth(std::clamp(static_cast<int>(m_grid.width) * kWidestCell, 1, std::max(m_area.width(), 1)));
    m_area.setHeight(std::clamp(static_cast<int>(m_grid.rows.size()) * kTallestCell, 1, std::max(m_area.height(), 1)));
    m_outline.reset();
}

int HeatMap::xOf(double column) const
{
    return m_area.left() + static_cast<int>(column * m_area.width() / std::max(m_grid.width, 1.0));
}

int HeatMap::yOf(size_t row) const
{
    return m_area.top()
        + static_cast<int>(row * static_cast<size_t>(m_area.height()) / std::max<size_t>(m_grid.rows.size(), 1));
}

QRect HeatMap::rectOf(size_t cell) const
{
    const LayerGrid::Cell& place = m_grid.cells[cell];
    const QPoint corner(xOf(place.left), yOf(place.row));
    return {corner,
            QSize(xOf(place.left + place.width) - corner.x(), yOf(place.row + 1) - corner.y()).expandedTo({1, 1})};
}

QRect HeatMap::labelOfRow(size_t row) const
{
    return {kMapMargin, yOf(row), m_area.left() - kMapMargin - 6, yOf(row + 1) - yOf(row)};
}

QRect HeatMap::labelOf(const LayerGrid::Span& layer) const
{
    const int height = QFontMetrics(labelFont()).height();
    return {xOf(layer.left), m_area.top() - height - 1, xOf(layer.left + layer.width) - xOf(layer.left), height};
}

std::vector<size_t> HeatMap::cellsBetween(QPoint from, QPoint to) const
{
    QRect span = QRect::span(from, to);
    const bool isColumns = from.y() < m_area.top();
    if (from.x() < m_area.left()) {
        span.setLeft(0);
        span.setRight(width());
    }
    if (isColumns) {
        span.setTop(0);
        span.setBottom(height());
        const bool isStack = !m_grid.stacks.empty() && from.y() < QFontMetrics(labelFont()).height() + 2;
        for (const QRect touched = span; const LayerGrid::Span& part : isStack ? m_grid.stacks : m_grid.layers) {
            if (const QRect label = labelOf(part); label.intersects(touched))
                span |= label;
        }
    }
    std::vector<size_t> cells;
    for (const size_t cell : m_paintOrder) {
        const bool isOutside = isColumns && from.x() >= m_area.left() && !m_grid.cells[cell].caption.empty();
        if (!m_looks[cell].isHidden && !isOutside && m_notice.isEmpty() && rectOf(cell).intersects(span))
            cells.push_back(cell);
    }
    // Of cells that share a pixel, a click means the one that shows.
    if (from == to && m_area.contains(from) && !cells.empty())
        return {cells.back()};
    std::ranges::sort(cells);
    return cells;
}

QString HeatMap::labelAt(QPoint place) const
{
    if (place.x() < m_area.left()) {
        for (size_t row = 0; row < m_grid.rows.size(); ++row) {
            if (place.y() >= yOf(row) && place.y() < yOf(row + 1))
                return qs(m_grid.rows[row]);
        }
        return tr("The whole model");
    }
    const auto labelIn = [&](const std::vector<LayerGrid::Span>& spans) {
        const auto found = std::ranges::find_if(
            spans, [&](const LayerGrid::Span& span) { return place.x() < xOf(span.left + span.width); });
        return found == spans.end() ? QString() : qs(found->label);
    };
    if (place.y() >= m_area.top())
        return {};
    if (m_grid.stacks.empty())
        return tr("Layer %1").arg(labelIn(m_grid.layers));
    return (labelIn(m_grid.stacks) + ' '
            + (place.y() < QFontMetrics(labelFont()).height() + 2 ? QString() : labelIn(m_grid.layers)))
        .trimmed();
}

void HeatMap::pickTo(QPoint place)
{
    std::vector<size_t> cells = cellsBetween(m_anchor, place);
    const std::vector<size_t> under = cellsBetween(place, place);
    const std::optional<size_t> current =
        m_area.contains(place) && !under.empty() ? std::optional(under.front()) : std::nullopt;
    std::vector<size_t> all;
    std::ranges::set_symmetric_difference(m_kept, cells, std::back_inserter(all));
    emit picked(all, current && std::ranges::binary_search(all, *current) ? current : std::nullopt);
}

void HeatMap::mousePressEvent(QMouseEvent* event)
{
    const std::vector<size_t> under = cellsBetween(event->pos(), event->pos());
    if (event->button() != Qt::LeftButton && (under.empty() || std::ranges::count(m_selection, under.front()) > 0))
        return;
    m_kept = event->modifiers().testFlag(Qt::ControlModifier) ? m_selection : std::vector<size_t>();
    std::ranges::sort(m_kept);
    if (!event->modifiers().testFlag(Qt::ShiftModifier))
        m_anchor = event->pos();
    pickTo(event->pos());
}

void HeatMap::mouseMoveEvent(QMouseEvent* event)
{
    if (event->buttons().testFlag(Qt::LeftButton))
        pickTo(event->pos());
    else
        emit hovered(cellsBetween(event->pos(), event->pos()), labelAt(event->pos()));
}

void HeatMap::mouseDoubleClickEvent(QMouseEvent* event)
{
    mousePressEvent(event);
    if (event->button() == Qt::LeftButton && event->modifiers() == Qt::NoModifier && !m_selection.empty())
        emit doubleClicked();
}

std::optional<size_t> HeatMap::neighbourOf(size_t cell, int key) const
{
    const auto centreOf = [this](size_t each) {
        return QPointF(m_grid.cells[each].left + m_grid.cells[each].width / 2,
                       static_cast<double>(m_grid.cells[each].row));
    };
    const bool isAcross = key == Qt::Key_Left || key == Qt::Key_Right;
    std::optional<size_t> nearest;
    double least = INFINITY;
    for (size_t other = 0; other < m_looks.size(); ++other) {
        const QPointF step = (centreOf(other) - centreOf(cell)) * (key == Qt::Key_Left || key == Qt::Key_Up ? -1 : 1);
        const double ahead = isAcross ? step.x() : step.y();
        const double distance = isAcross ? ahead : ahead * m_grid.width + std::abs(step.x());
        if (!m_looks[other].isHidden && ahead > 0 && (!isAcross || step.y() == 0) && distance < least)
            std::tie(nearest, least) = std::pair(other, distance);
    }
    return nearest;
}

void HeatMap::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    if (event->matches(QKeySequence::SelectAll))
        return emit picked(cellsBetween({}, {}), m_current);
    if (key < Qt::Key_Left || key > Qt::Key_Down || m_looks.empty())
        return QWidget::keyPressEvent(event);
    const size_t next = m_current ? neighbourOf(*m_current, key).value_or(*m_current) : 0;
    if (m_current && event->modifiers().testFlag(Qt::ShiftModifier)) {
        m_kept.clear();
        if (m_selection.size() == 1)
            m_anchor = rectOf(*m_current).center();
        pickTo(rectOf(next).center());
    } else if (!m_looks[next].isHidden) {
        emit picked(std::array{next}, next);
    }
}

bool HeatMap::event(QEvent* event)
{
    if (event->type() == QEvent::Resize || event->type() == QEvent::FontChange) {
        arrange();
        setLooks(std::move(m_looks), m_bars);
    } else if (event->type() == QEvent::Leave) {
        emit hovered({}, {});
    } else if (event->type() == QEvent::ToolTip) {
        const auto* help = static_cast<QHelpEvent*>(event);
        const std::vector<size_t> cells =
            m_area.contains(help->pos()) ? cellsBetween(help->pos(), help->pos()) : std::vector<size_t>();
        QToolTip::showText(help->globalPos(), cells.empty() ? toolTip() : tooltipOf(cells.front()), this);
        return true;
    }
    return QWidget::event(event);
}

void HeatMap::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    if (!m_notice.isEmpty()) {
        painter.setPen(theme().muted);
        return painter.drawText(rect().adjusted(24, 0, -24, 0), Qt::AlignCenter | Qt::TextWordWrap, m_notice);
    }
    paintCells(painter);
    paintLabels(painter);
    paintSelection(painter);
}

void HeatMap::paintCells(QPainter& painter) const
{
    const double cellWidth = m_area.width() / std::max(m_grid.width, 1.0);
    const int cellHeight = yOf(1) - yOf(0);
    const int gapAcross = cellWidth >= 14 ? 2 : int{cellWidth >= 5};
    const int gapDown = cellHeight >= 14 && cellWidth >= 14 ? 2 : int{cellHeight >= 5};
    const QFont font = scaledFont(this->font(), cellWidth < 46 ? 0.7 : 0.8);
    const QFontMetrics metrics(font);
    const bool hasRoom = cellHeight >= metrics.capHeight() + 5;
    // Tensors outside the layers stand a little apart, since they belong to no column.
    const auto boxOf = [&](size_t cell) {
        return rectOf(cell).adjusted(0, m_grid.cells[cell].caption.empty() || cellHeight < 20 ? 0 : 4, -gapAcross,
                                     -gapDown);
    };
    // Figures are printed in every cell or in none.
    std::vector<QString> texts(hasRoom && cellWidth >= 20 ? m_looks.size() : 0);
    bool allFit = !texts.empty();
    for (size_t cell = 0; allFit && cell < texts.size(); ++cell) {
        texts[cell] = textOf(cell);
        allFit =
            !m_grid.cells[cell].caption.empty() || metrics.horizontalAdvance(texts[cell]) <= cellWidth - gapAcross - 5;
    }
    painter.setFont(font);
    for (const size_t cell : m_paintOrder) {
        const CellLook& look = m_looks[cell];
        if (look.isHidden)
            continue;
        const QRect box = boxOf(cell);
        if (look.colour.isValid())
            painter.fillRect(box, look.colour);
        else if (!allFit)
            painter.fillRect(box.center().x(), box.center().y(), std::min(box.width(), 2), 1, theme().faint);
        const std::string& caption = m_grid.cells[cell].caption;
        if (!hasRoom || (!allFit && caption.empty()))
            continue;
        QString text = allFit ? texts[cell] : textOf(cell);
        if (!caption.empty())
            text = metrics.elidedText(qs(caption) + "   " + text, Qt::ElideLeft, box.width() - 6);
        painter.setPen(look.colour.isValid() ? inkOn(look.colour) : theme().faint);
        painter.drawText(box, Qt::AlignCenter | Qt::TextDontClip, text);
    }
}

void HeatMap::paintLabels(QPainter& painter) const
{
    painter.setFont(labelFont());
    const QFontMetrics metrics = painter.fontMetrics();
    painter.setPen(theme().text);
    // Every label, or every 2nd, 5th, 10th and so on.
    const auto strideFor = [](double room, double needed) {
        size_t stride = 1;
        for (int step = 0; static_cast<double>(stride) * room < needed && step < 18; ++step)
            stride = step % 3 == 1 ? stride * 5 / 2 : stride * 2;
        return stride;
    };
    const size_t rows = m_grid.rows.size();
    for (size_t row = 0; row < rows; row +=
         strideFor(m_area.height() / static_cast<double>(rows), metrics.capHeight() + (rowsAreNumbered ? 7 : 0))) {
        const QRect place = labelOfRow(row);
        painter.drawText(place, Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip,
                         metrics.elidedText(qs(m_grid.rows[row]), Qt::ElideLeft, place.width() + 1));
    }
    for (const LayerGrid::Span& stack : m_grid.stacks) {
        const QRect place(xOf(stack.left), 0, labelOf(stack).width() - 3, metrics.height());
        painter.fillRect(place.left(), place.bottom(), place.width(), 1, theme().faint);
        const QString shorter = qs(stack.label).section('.', -1);
        const QString text = metrics.elidedText(qs(stack.label), Qt::ElideLeft, place.width());
        painter.drawText(place, Qt::AlignLeft | Qt::AlignTop,
                         metrics.horizontalAdvance(qs(stack.label)) <= place.width() ? text
                             : metrics.horizontalAdvance(shorter) <= place.width()   ? shorter
                                                                                     : QString());
    }
    if (m_grid.layers.empty())
        return;
    painter.setPen(theme().muted);
    const double tallest = std::accumulate(m_bars.begin(), m_bars.end(), 0.0, [](double most, double bar) {
        return std::isfinite(bar) ? std::max(most, bar) : most;
    });
    const int barsEnd = m_area.top() - metrics.height() - 2;
    const size_t stride = m_grid.stacks.empty()
        ? strideFor(m_area.width() / static_cast<double>(m_grid.layers.size()),
                    metrics.horizontalAdvance(qs(m_grid.layers.back().label)) + 6)
        : 1;
    int free = 0;
    for (size_t layer = 0; layer < m_grid.layers.size(); ++layer) {
        const LayerGrid::Span& span = m_grid.layers[layer];
        const int left = xOf(span.left);
        const int room = xOf(span.left + span.width) - left;
        if (const double share = m_bars.empty() ? 0 : m_bars[layer] / tallest; share > 0 && share <= 1) {
            const int bar = std::max(qRound(share * kLayerBarHeight), 1);
            painter.fillRect(left, barsEnd - bar, std::max(room - (room >= 14 ? 2 : int{room >= 5}), 1), bar,
                             theme().line);
        }
        if (layer % stride != 0)
            continue;
        const int half = metrics.horizontalAdvance(qs(span.label)) / 2;
        if (const int centre = left + room / 2; centre - half >= free) {
            painter.drawText(centre - half - 1, m_area.top() - metrics.descent() - 1, qs(span.label));
            free = centre + half + 5;
        }
    }
    if (tallest > 0)
        painter.drawText(QRect(0, barsEnd - kLayerBarHeight, m_area.left() - 6, kLayerBarHeight),
                         Qt::AlignRight | Qt::AlignBottom | Qt::TextDontClip, tr("whole layer"));
}

void HeatMap::paintSelection(QPainter& painter)
{
    if (!m_outline) {
        // Runs along each row keep the region small.
        std::vector<QRect> boxes;
        boxes.reserve(m_selection.size());
        for (const size_t cell : m_selection)
            boxes.push_back(rectOf(cell).adjusted(-2, -2, 0, 0));
        std::ranges::sort(boxes, {}, [](const QRect& box) { return std::pair(box.top(), box.left()); });
        QRegion covered;
        for (size_t first = 0, end = 0; first < boxes.size(); first = end) {
            QRect run = boxes[first];
            for (; end < boxes.size() && boxes[end].top() == run.top() && boxes[end].left() <= run.right() + 1; ++end)
                run |= boxes[end];
            covered += run;
        }
        const QRegion across = covered.translated(2, 0) & covered.translated(-2, 0) & covered;
        const QRegion inner = across.translated(0, 2) & across.translated(0, -2) & across;
        m_outline = {covered - inner, inner - (inner.translated(1, 1) & inner.translated(-1, -1))};
    }
    for (const QRect& piece : m_outline->first)
        painter.fillRect(piece, theme().accent);
    // A gap keeps the ring apart from a cell of its own colour, where cells have room for one.
    for (const QRect& piece : m_area.width() >= 8 * m_grid.width ? m_outline->second : QRegion())
        painter.fillRect(piece, theme().surface);
    if (m_current && m_selection.size() > 1 && hasFocus()) {
        painter.setPen(QPen(theme().text, 1, Qt::DotLine));
        painter.drawRect(rectOf(*m_current).adjusted(0, 0, -3, -3));
    }
}

} // namespace tierscope::ui
