#pragma once

#include "matrix/matrix_model.h"

#include <QTimer>
#include <QTreeView>

#include <span>

namespace tierscope::ui {

/// Enter and Space give the selection the tier in view, and a digit gives it that column's. False for any other key.
bool assignByKey(const QKeyEvent& event, const MatrixSettings& settings, Document& document);

void copyAsTsv(const MatrixModel& matrix, const Document& document);

/// Shows the matrix, and keeps its selection and its current column the same as the document's.
class MatrixView : public QTreeView {
    Q_OBJECT

public:
    MatrixView(Document& document, MatrixSettings settings);

    MatrixModel& matrix() { return m_model; }

signals:
    /// What a double click would assign. The tier is null when the pointer is on no such cell.
    void choiceHovered(std::span<const size_t> tensors, const Tier* tier);

protected:
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void dataChanged(const QModelIndex& first, const QModelIndex& last, const QList<int>& roles) override;
    void selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    QModelIndex moveCursor(CursorAction action, Qt::KeyboardModifiers modifiers) override;

private:
    bool isInSelection(const QModelIndex& index) const;
    std::vector<size_t> targetsOf(const QModelIndex& index) const;
    void hover(const QModelIndex& index);
    void cycleSort(int column);
    void restoreAfterReset();
    void fitColumns();
    void publishSelection();
    void showDocumentSelection();
    int viewedColumn() const;
    void showViewedTier();
    void reportVisibleRows();

    Document& m_document;
    MatrixModel m_model;
    /// The button is down on a tier's cell within the selection.
    bool m_keepsSelection = false;
    int m_scrolled = 0;
    Filter m_shownFilter;
    QPersistentModelIndex m_hovered;
    QSet<QString> m_collapsed;
    QTimer m_visibleTimer;
    int m_column = 0;
    int m_nameWidth = 0;
    int m_shapeWidth = 0;
    bool m_isSyncing = false;
};

} // namespace tierscope::ui
