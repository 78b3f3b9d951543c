#pragma once

#include "matrix/matrix_model.h"
#include "overview/heat_map.h"

#include <QTimer>

class QComboBox;
class QLabel;
class QPushButton;
class QStackedWidget;

namespace tierscope::ui {

class MapLegend;
class TierStrip;

/// Every tensor on one screen, layer by role, coloured by one figure at the tier in view. It takes its filter and its
/// keys from the matrix.
class OverviewPage : public QWidget {
    Q_OBJECT

public:
    OverviewPage(Document& document, const MatrixModel& matrix);

    /// Its own choices, for the row of controls above it.
    QWidget* choices() const { return m_choices; }
    /// Shows where two mixes differ. Given none, it goes back to its figure.
    void showDifferences(const std::vector<Snapshot>& mixes);

signals:
    /// What a double click or Enter would assign. The tier is null when there is no such thing.
    void choiceHovered(std::span<const size_t> tensors, const Tier* tier);

protected:
    bool event(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// The choices after the figures.
    static constexpr int kPlanBits = -1;
    static constexpr int kDifferences = -2;

    QWidget* makeMapPage();
    QWidget* makeChoices();
    int mode() const;
    void setMode(int mode);
    void refresh();
    void colourByFigure(std::vector<HeatMap::CellLook>& looks, std::vector<double>& bars);
    void colourByTier(std::vector<HeatMap::CellLook>& looks, std::vector<double>& bars);
    void colourByDifference(std::vector<HeatMap::CellLook>& looks);
    void showSelection();
    void showCaption(std::span<const size_t> cells, const QString& label);
    std::vector<size_t> tensorsOf(std::span<const size_t> cells) const;
    QString textOf(size_t tensor) const;
    /// What the map says of these tensors together.
    QString describe(const std::vector<size_t>& tensors) const;

    Document& m_document;
    const MatrixModel& m_matrix;
    HeatMap* m_map;
    TierStrip* m_strip;
    MapLegend* m_legend;
    QLabel* m_caption;
    QComboBox* m_figure;
    QPushButton* m_experts;
    QStackedWidget* m_pages;
    QWidget* m_choices;
    /// For each tensor, its cell if it has one, and whether the filter lets it through.
    std::vector<std::optional<size_t>> m_cells;
    std::vector<bool> m_passes;
    std::vector<std::vector<size_t>> m_layers;
    std::vector<Snapshot> m_compared;
    int m_lastMode;
    bool m_isHovering = false;
    QTimer m_pause;
};

} // namespace tierscope::ui
