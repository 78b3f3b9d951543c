#pragma once

#include "matrix/matrix_view.h"

class QComboBox;
class QLineEdit;
class QMenu;

namespace tierscope::ui {

class ColourLegend;

/// The filter, and the choices of grouping, figure and columns. What is chosen is remembered between runs.
class MatrixControls : public QWidget {
    Q_OBJECT

public:
    MatrixControls(Document& document, MatrixView& view);

    static MatrixSettings rememberedSettings(const Model& model);
    /// Colouring, and whether norms and biases are listed.
    void addViewActions(QMenu& menu);
    void focusFilter();
    /// The line under the matrix that explains its marks and colours. Call it once.
    QWidget* makeKey();
    /// The filter is for every view, and the rest only for the matrix.
    void showMatrixChoices(bool isShown) { m_own->setVisible(isShown); }

signals:
    void filterEntered();

private:
    void change(const std::function<void(MatrixSettings&)>& edit);
    void applyFilter();
    void fillFilterMenu(QMenu& menu);
    void fillTierMenu(QMenu& menu);
    void fillColourMenu(QMenu& menu);

    Document& m_document;
    MatrixView& m_view;
    QLineEdit* m_filter;
    QWidget* m_own;
    ColourLegend* m_legend;
    QTimer m_typingPause;
};

} // namespace tierscope::ui
