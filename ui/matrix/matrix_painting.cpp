#include "matrix/matrix_painting.h"

#include "common/theme.h"
#include "common/widgets.h"

#include <QPainter>

namespace tierscope::ui {
namespace {

constexpr int kCellMargin = 8;
constexpr double kSubtitleScale = 0.82;

Qt::Alignment alignmentOf(int column)
{
    if (column >= MatrixModel::FirstTierColumn)
        return Qt::AlignCenter;
    return Qt::AlignVCenter
        | (column == MatrixModel::ShapeColumn || column == MatrixModel::SizeColumn ? Qt::AlignRight : Qt::AlignLeft);
}

void drawElided(QPainter& painter, const QRect& rect, Qt::Alignment alignment, const QString& text)
{
    painter.drawText(rect, static_cast<int>(alignment) | Qt::TextSingleLine,
                     painter.fontMetrics().elidedText(text, Qt::ElideMiddle, rect.width()));
}

} // namespace

MatrixDelegate::MatrixDelegate(const MatrixModel& model, QAbstractItemView* view)
    : QStyledItemDelegate(view)
    , m_model(model)
    , m_view(*view)
{
}

QSize MatrixDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& /*index*/) const
{
    return {60, option.fontMetrics.height() + 8};
}

void MatrixDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    painter->save();
    painter->fillRect(option.rect, m_model.isGroup(index) ? theme().band : theme().surface);
    if (m_model.tierAt(index.column()))
        paintTierCell(*painter, option, index);
    else
        paintFixedCell(*painter, option, index);
    if (m_view.hasFocus() && m_view.currentIndex() == index && index.column() != MatrixModel::NameColumn
        && !m_model.tierAt(index.column())) {
        painter->setRenderHint(QPainter::Antialiasing, false);
        painter->setPen(QPen(theme().accent, 1, Qt::DotLine));
        painter->setBrush(Qt::NoBrush);
        painter->drawRect(option.rect.adjusted(3, 3, -5, -5));
    }
    painter->restore();
}

void MatrixDelegate::paintFixedCell(QPainter& painter, const QStyleOptionViewItem& option,
                                    const QModelIndex& index) const
{
    const bool isGroup = m_model.isGroup(index);
    if (option.state.testFlag(QStyle::State_Selected))
        painter.fillRect(option.rect, theme().selection);
    else if (index.parent().isValid() && m_view.selectionModel()->isSelected(index.parent()))
        painter.fillRect(option.rect, blend(theme().surface, theme().selection, 0.55));

    QRect rect = option.rect.adjusted(kCellMargin, 0, -kCellMargin, 0);
    const double middle = QRectF(rect).center().y();
    painter.setFont(scaledFont(
        option.font, 1, isGroup && index.column() != MatrixModel::ShapeColumn ? QFont::DemiBold : QFont::Normal));
    if (index.column() == MatrixModel::NameColumn) {
        if (isGroup)
            drawArrow(painter, {rect.left() + 6.0, middle},
                      option.state.testFlag(QStyle::State_Open) ? Qt::DownArrow : Qt::RightArrow, theme().text);
        rect.setLeft(option.rect.left() + (isGroup || index.parent().isValid() ? kDisclosureWidth : kCellMargin + 2));
    } else if (index.column() == MatrixModel::PlanColumn) {
        const MatrixModel::PlanCell plan = m_model.planCell(index);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(Qt::NoPen);
        painter.setBrush(colourOf(plan.tier));
        if (!plan.isMixed)
            painter.drawRoundedRect(QRectF(rect.left(), middle - 4.5, 9, 9), 2.5, 2.5);
        rect.adjust(15, 0, kCellMargin, 0);
        painter.setBrush(theme().accent);
        if (plan.isPinned)
            painter.drawEllipse(QPointF(rect.left() + painter.fontMetrics().horizontalAdvance(plan.text) + 6, middle),
                                2.2, 2.2);
    }
    painter.setPen(index.column() == MatrixModel::ShapeColumn ? theme().muted : theme().text);
    drawElided(painter, rect, alignmentOf(index.column()), index.data().toString());
}

void MatrixDelegate::paintTierCell(QPainter& painter, const QStyleOptionViewItem& option,
                                   const QModelIndex& index) const
{
    const MatrixModel::TierCell cell = m_model.tierCell(index);
    const Figure figure = m_model.figureAt(index.column());
    const bool isGroup = m_model.isGroup(index);
    const bool isStorable = cell.totals.storable > 0;
    const QRect rect = option.rect.adjusted(0, 0, -1, -1);
    if (!isGroup && isStorable && !std::isnan(cell.heat))
        painter.fillRect(rect, theme().heat(std::clamp(cell.heat, -1.0, 1.0)));

    const bool hasValue = !std::isnan(cell.totals.value(figure));
    QString text = cell.totals.markedText(figure);
    // Brackets mark a figure that cannot be had: for the tensor, or for the whole of the group.
    if (hasValue && cell.totals.storable < cell.totals.tensors)
        text = "(" + text + ")";
    if (hasValue && m_model.isZerosColumn(index.column())) {
        const QRect bar = rect.adjusted(6, 0, -6, -1);
        painter.fillRect(bar.left(), bar.bottom() - 1, bar.width(), 2, theme().line);
        painter.fillRect(bar.left(), bar.bottom() - 1, qRound(bar.width() * cell.totals.value(figure)), 2,
                         theme().muted);
    }
    const QColor quiet = hasValue ? theme().muted : theme().faint;
    painter.setClipRect(option.rect);
    painter.setPen(isGroup || !isStorable || !hasValue ? quiet : theme().text);
    painter.setFont(scaledFont(option.font, 0.94, cell.isPlanned && !isGroup ? QFont::DemiBold : QFont::Normal));
    painter.drawText(rect, Qt::AlignCenter | Qt::TextDontClip, text);

    const bool isViewed = m_view.currentIndex() == index;
    if ((cell.isPlanned && !isGroup) || isViewed) {
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(isViewed ? theme().accent : theme().text, 1.6,
                            isViewed && !cell.isPlanned ? Qt::DashLine : Qt::SolidLine));
        painter.setBrush(Qt::NoBrush);
        painter.drawRoundedRect(QRectF(rect).adjusted(0.8, 0.8, -0.8, -0.8), 2, 2);
    }
}

MatrixHeader::MatrixHeader(const MatrixModel& model, QWidget* parent)
    : QHeaderView(Qt::Horizontal, parent)
    , m_model(model)
{
    setSectionsClickable(true);
    setAccessibleName(QObject::tr("Matrix columns"));
}

QSize MatrixHeader::sizeHint() const
{
    return {0, 2 * fontMetrics().height() + 8};
}

void MatrixHeader::paintSection(QPainter* painter, const QRect& rect, int column) const
{
    painter->fillRect(rect, theme().surface);
    painter->fillRect(rect.left(), rect.bottom(), rect.width(), 1, theme().line);
    const QString subtitle = m_model.subtitleOf(column);
    const QString name = m_model.headerData(column, Qt::Horizontal, Qt::DisplayRole).toString();
    const int middle = rect.center().y();
    const bool isSorted = m_model.sortColumn() == column;
    painter->setFont(scaledFont(font(), 1, QFont::DemiBold));
    painter->setPen(isSorted ? theme().accent : theme().text);
    const QRect title = subtitle.isEmpty() ? rect.adjusted(kCellMargin + (column == 0 ? 2 : 0), 0, -kCellMargin, 0)
                                           : QRect(rect.left(), rect.top() + 3, rect.width(), middle - rect.top());
    QRect drawn;
    painter->drawText(title, static_cast<int>(alignmentOf(column)), name, &drawn);
    if (isSorted) {
        const double beside = alignmentOf(column).testFlag(Qt::AlignRight) ? drawn.left() - 6 : drawn.right() + 6;
        drawArrow(*painter, {beside, QRectF(drawn).center().y()},
                  m_model.sortOrder() == Qt::AscendingOrder ? Qt::UpArrow : Qt::DownArrow, theme().accent);
    }
    painter->setFont(scaledFont(font(), kSubtitleScale));
    painter->setPen(theme().muted);
    painter->drawText(QRect(rect.left(), middle + 1, rect.width(), rect.bottom() - middle - 4), Qt::AlignCenter,
                      subtitle);
    // The digit that assigns it.
    painter->setFont(scaledFont(font(), 0.68));
    painter->setPen(theme().faint);
    if (!m_model.isZerosColumn(column))
        painter->drawText(rect.adjusted(2, 0, 0, 0), Qt::AlignLeft | Qt::AlignTop,
                          m_model.settings().keyOf(m_model.tierAt(column)));
}

} // namespace tierscope::ui
