#include "panels/size_map.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

namespace tierscope::ui {

SizeMap::SizeMap(Document& document, bool showsSelection)
    : m_document(document)
    , m_showsSelection(showsSelection)
{
    named(this, "sizeMap", tr("Bytes by layer and role"));
    for (const auto signal : {&Document::planChanged, &Document::selectionChanged})
        connect(&document, signal, this, qOverload<>(&QWidget::update));
}

std::vector<SizeMap::Column> SizeMap::arrange() const
{
    std::vector<Column> columns;
    std::vector<double> sizes;
    std::string_view group;
    double total = 0;
    for (const size_t index : m_document.readingOrder()) {
        const Tensor& tensor = m_document.tensor(index);
        if (std::exchange(group, tensor.group) != tensor.group || tensor.group.empty()) {
            columns.push_back({qs(tensor.group.empty() ? tensor.shortLabel : tensor.group)});
            sizes.push_back(0);
        }
        columns.back().boxes.emplace_back(index, QRectF());
        sizes.back() += static_cast<double>(m_document.outcome(index).bytes);
        total += static_cast<double>(m_document.outcome(index).bytes);
    }
    const double footHeight = fontMetrics().height() + 2;
    const QRectF area = QRectF(rect()).adjusted(10, 8, -10, -footHeight - 2);
    double left = area.left();
    for (size_t column = 0; column < columns.size(); ++column) {
        const double width = area.width() * sizes[column] / std::max(total, 1.0);
        columns[column].foot = {left, area.bottom(), width, footHeight};
        double top = area.top();
        for (auto& [tensor, box] : columns[column].boxes) {
            box = {left, top, width,
                   area.height() * static_cast<double>(m_document.outcome(tensor).bytes)
                       / std::max(sizes[column], 1.0)};
            top = box.bottom();
        }
        left += width;
    }
    return columns;
}

QRectF SizeMap::boxOf(size_t tensor) const
{
    for (const Column& column : arrange()) {
        if (const auto found = std::ranges::find(column.boxes, tensor, &std::pair<size_t, QRectF>::first);
            found != column.boxes.end())
            return found->second;
    }
    return {};
}

void SizeMap::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setFont(scaledFont(font(), 0.82));
    const QFontMetrics metrics = painter.fontMetrics();
    // The first of the texts that fits.
    const auto label = [&](const QRectF& place, const QColor& ink, const std::function<QStringList()>& texts) {
        for (const QString& text : place.width() < 12 || place.height() < metrics.height() ? QStringList() : texts()) {
            if (const QSize size = metrics.size(0, text);
                size.width() + 4 <= place.width() && size.height() <= place.height()) {
                painter.setPen(ink);
                return painter.drawText(place, Qt::AlignCenter, text);
            }
        }
    };
    std::vector<bool> isSelected(m_document.model().tensors().size());
    for (const size_t tensor : m_document.selection())
        isSelected[tensor] = m_showsSelection;
    for (const Column& column : arrange()) {
        for (const auto& entry : column.boxes) {
            const size_t tensor = entry.first;
            const Outcome& outcome = m_document.outcome(tensor);
            const QRectF box =
                entry.second.adjusted(0, 0, entry.second.width() > 4 ? -1 : 0, entry.second.height() > 4 ? -1 : 0);
            painter.fillRect(box, colourOf(outcome.tier));
            label(box, inkOn(colourOf(outcome.tier)), [&] {
                const QString name = qs(m_document.tensor(tensor).shortLabel);
                const QString size = qs(outcome.name) + ", " + qs(formatBytes(outcome.bytes));
                return column.boxes.size() == 1
                    ? QStringList{size, qs(outcome.name)}
                    : QStringList{name + '\n' + size, name.section('_', -1).section('.', -1)};
            });
            painter.setPen(QPen(theme().text, 2, Qt::SolidLine, Qt::SquareCap, Qt::MiterJoin));
            if (isSelected[tensor] && box.width() > 3)
                painter.drawRect(box.adjusted(1, 1, -1, -1));
        }
        label(column.foot, theme().muted,
              [&] { // Layers of nearly the same width should read alike, so each gets its number alone.
                  const QString number = column.title.section(' ', -1);
                  return QStringList{number, number.section('.', -1)};
              });
    }
    if (isSelected.empty())
        label(rect(), theme().muted, [] { return QStringList{tr("This model has no tensors.")}; });
}

std::vector<size_t> SizeMap::tensorsAt(QPointF position) const
{
    std::vector<size_t> tensors;
    for (const Column& column : arrange()) {
        for (const auto& [tensor, box] : column.boxes) {
            if (box.contains(position) || (column.foot.contains(position) && m_document.tensor(tensor).isAdjustable()))
                tensors.push_back(tensor);
        }
    }
    return tensors;
}

void SizeMap::mousePressEvent(QMouseEvent* event)
{
    if (const std::vector<size_t> tensors = tensorsAt(event->position()); !tensors.empty())
        m_document.select(tensors);
}

bool SizeMap::event(QEvent* event)
{
    if (event->type() != QEvent::ToolTip)
        return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    QStringList lines;
    for (const size_t tensor : tensorsAt(help->pos()))
        lines.append(tr("%1: %2 as %3")
                         .arg(qs(m_document.tensor(tensor).label), qs(formatBytes(m_document.outcome(tensor).bytes)),
                              qs(m_document.outcome(tensor).name)));
    QToolTip::showText(help->globalPos(), lines.isEmpty() ? QString() : plainTooltip(lines.mid(0, 20).join('\n')),
                       this);
    return true;
}

} // namespace tierscope::ui
