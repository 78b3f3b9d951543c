#pragma once

#include "analysis/detail.h"
#include "document/document.h"

#include <QWidget>

class QLabel;

namespace tierscope::ui {

class HeatMap;
class MapLegend;

/// A mixture's layers by its experts: each one's error at the tier in view, beside its share of the tokens.
class ExpertView : public QWidget {
    Q_OBJECT

public:
    explicit ExpertView(Document& document);

    static bool suits(const Model& model);

protected:
    void showEvent(QShowEvent* event) override;
    void changeEvent(QEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    struct Side {
        QLabel* title = nullptr;
        HeatMap* map = nullptr;
        MapLegend* legend = nullptr;
        /// One for each cell, or NaN.
        std::vector<double> values;
    };

    QWidget* makeSide(Side& side, const char* name, const QString& spoken);
    void measure();
    void readShares();
    void showValues(const Side& side);
    void showSelection();
    QString describe(size_t cell) const;

    Document& m_document;
    /// Each layer's routed tensors. A cell's number is its layer times m_experts, plus its expert.
    std::vector<std::vector<size_t>> m_layers;
    size_t m_experts = 0;
    Side m_errors;
    Side m_shares;
    QLabel* m_caption;
    /// What the errors are being measured for.
    std::optional<std::pair<Tiers, PlanOptions>> m_asked;
    Job m_job;
};

} // namespace tierscope::ui
