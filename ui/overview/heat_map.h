#pragma once

#include "model/layer_grid.h"

#include <QWidget>

#include <functional>
#include <span>

namespace tierscope::ui {

/// A grid of coloured cells with labelled rows and columns, all on one screen. It knows cells by their places in the
/// grid's list.
class HeatMap : public QWidget {
    Q_OBJECT

public:
    struct CellLook {
        /// Invalid for a cell that has no figure.
        QColor colour;
        /// Where cells share a pixel, the greatest shows.
        double rank = 0;
        /// It is neither drawn nor picked.
        bool isHidden = false;
    };

    HeatMap(const char* name, const QString& spoken);

    const LayerGrid& grid() const { return m_grid; }
    void setGrid(LayerGrid grid);
    /// `bars` has a figure for each layer, or is empty.
    void setLooks(std::vector<CellLook> looks, std::vector<double> bars = {});
    /// Shown in place of the cells, unless it is empty.
    void setNotice(const QString& text);
    void setSelection(const std::vector<size_t>& cells, std::optional<size_t> current);

    /// Then some rows may go without their labels.
    bool rowsAreNumbered = false;
    /// Asked only for what is drawn or hovered.
    std::function<QString(size_t cell)> textOf;
    std::function<QString(size_t cell)> tooltipOf;

    QRect rectOf(size_t cell) const;
    QRect labelOfRow(size_t row) const;
    QRect labelOf(const LayerGrid::Span& layer) const;

signals:
    /// By a click, a drag or the keys.
    void picked(std::span<const size_t> cells, std::optional<size_t> current);
    /// Those under the pointer: one, or all of a row or a column whose label is given.
    void hovered(std::span<const size_t> cells, const QString& label);
    void doubleClicked();

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QFont labelFont() const;
    void arrange();
    int xOf(double column) const;
    int yOf(size_t row) const;
    /// Labels stand for all of their row, layer or stack.
    std::vector<size_t> cellsBetween(QPoint from, QPoint to) const;
    QString labelAt(QPoint place) const;
    std::optional<size_t> neighbourOf(size_t cell, int key) const;
    void pickTo(QPoint place);
    void paintCells(QPainter& painter) const;
    void paintLabels(QPainter& painter) const;
    void paintSelection(QPainter& painter);

    LayerGrid m_grid;
    std::vector<CellLook> m_looks;
    std::vector<size_t> m_paintOrder;
    std::vector<double> m_bars;
    QString m_notice;
    int m_widestRow = 0;
    /// Where the cells are.
    QRect m_area;

    std::vector<size_t> m_selection;
    std::optional<size_t> m_current;
    /// The ring around the selection, and the gap inside it.
    std::optional<std::pair<QRegion, QRegion>> m_outline;
    /// Where the drag began, and what it adds to.
    QPoint m_anchor;
    std::vector<size_t> m_kept;
};

} // namespace tierscope::ui
