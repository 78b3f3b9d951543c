#pragma once

#include "matrix/matrix_settings.h"

#include <QAbstractItemModel>
#include <QTimer>

namespace tierscope::ui {

/// The tensor x tier matrix: groups of tensors, or tensors alone, against four fixed columns and the chosen tiers.
class MatrixModel : public QAbstractItemModel {
    Q_OBJECT

public:
    enum Column : uint8_t { NameColumn, ShapeColumn, PlanColumn, SizeColumn, FirstTierColumn };

    /// What a tier's cell shows.
    struct TierCell {
        Totals totals;
        bool isPlanned = false;
        /// From -1 to 1, or NaN for no colour.
        double heat = NAN;
    };

    /// What the plan makes of a row.
    struct PlanCell {
        QString text;
        const Tier* tier = nullptr;
        bool isMixed = false;
        bool isPinned = false;
        uint64_t bytes = 0;
    };

    MatrixModel(Document& document, MatrixSettings settings, QObject* parent);

    const MatrixSettings& settings() const { return m_settings; }
    void setSettings(MatrixSettings settings);
    int sortColumn() const { return m_sortColumn; }
    Qt::SortOrder sortOrder() const { return m_sortOrder; }

    bool isGroup(const QModelIndex& index) const;
    std::span<const size_t> tensorsAt(const QModelIndex& index) const;
    /// Null for the fixed columns.
    const Tier* tierAt(int column) const;
    /// Ternary has two columns, of which the second is its sparsity whatever the figure.
    Figure figureAt(int column) const;
    bool isZerosColumn(int column) const;
    int columnOf(const Tier* tier) const;
    /// The chosen tiers, and the plan's.
    const Tiers& tiers() const { return m_tiers; }
    /// Invalid if the filter hides it.
    QModelIndex indexOfTensor(size_t tensor) const;
    TierCell tierCell(const QModelIndex& index) const;
    PlanCell planCell(const QModelIndex& index) const;
    /// "4.5 bits"
    QString subtitleOf(int column) const;
    /// The tensors with a header line, tab-separated, with figures in full.
    QString asTsv(const std::vector<size_t>& tensors) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;
    /// A column of -1 restores the reading order.
    void sort(int column, Qt::SortOrder order) override;

private:
    struct Node {
        /// Empty for a tensor that stands alone.
        QString title;
        std::vector<size_t> tensors;
    };

    std::vector<Node> arrange() const;
    void sortNodes(std::vector<Node>& nodes) const;
    void rebuild();
    void updateScale();
    void refresh();
    void followStage();
    Tiers wantedTiers() const;
    double severityOf(const Totals& totals) const;
    double heatOf(const QModelIndex& index, const Totals& totals) const;
    double heatOfBargain(const QModelIndex& index, const Totals& totals) const;
    PlanCell planOf(std::span<const size_t> tensors) const;
    QString textOf(const QModelIndex& index) const;
    QString tooltipOf(const QModelIndex& index) const;

    Document& m_document;
    MatrixSettings m_settings;
    Tiers m_tiers;
    /// A tier for each column from FirstTierColumn on.
    Tiers m_columns;
    QTimer m_planPause;
    size_t m_blockSize = kDefaultBlockSize;
    int m_sortColumn = -1;
    Qt::SortOrder m_sortOrder = Qt::AscendingOrder;
    bool m_sortedTooSoon = false;
    std::vector<Node> m_nodes;
    /// For each tensor, its node and its place there. Negative if it is hidden.
    std::vector<std::pair<int, int>> m_places;
    /// The logarithms of each tier column's median severity, and of the least and greatest of those.
    std::vector<double> m_medians;
    std::pair<double, double> m_medianRange;
};

} // namespace tierscope::ui
