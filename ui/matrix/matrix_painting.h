#pragma once

#include "matrix/matrix_model.h"

#include <QHeaderView>
#include <QStyledItemDelegate>

namespace tierscope::ui {

/// The width at the start of a group's row that opens and closes it.
inline constexpr int kDisclosureWidth = 24;

class MatrixDelegate : public QStyledItemDelegate {
public:
    MatrixDelegate(const MatrixModel& model, QAbstractItemView* view);

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    void paintFixedCell(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) const;
    void paintTierCell(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) const;

    const MatrixModel& m_model;
    const QAbstractItemView& m_view;
};

/// A tier's name over its bits per weight.
class MatrixHeader : public QHeaderView {
public:
    MatrixHeader(const MatrixModel& model, QWidget* parent);

    QSize sizeHint() const override;

protected:
    void paintSection(QPainter* painter, const QRect& rect, int column) const override;

private:
    const MatrixModel& m_model;
};

} // namespace tierscope::ui
