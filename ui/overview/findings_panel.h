#pragma once

#include "document/document.h"
#include "planning/fragility.h"

#include <QTimer>
#include <QWidget>

class QButtonGroup;
class QLabel;
class QTreeWidget;

namespace tierscope::ui {

/// The tensors that stand out at the tier in view, each with its reason. A click goes there.
class FindingsPanel : public QWidget {
    Q_OBJECT

public:
    explicit FindingsPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    enum Kind : uint8_t { MostFragile, Cheapest, BestAtTernary };

    void refresh();
    void fill(const std::vector<Finding>& findings, const Tier& tier);
    void followSelection();

    Document& m_document;
    const Tier& m_fourBits;
    QButtonGroup* m_kinds;
    QTreeWidget* m_list;
    QLabel* m_caption;
    std::vector<size_t> m_tensors;
    const Tier* m_tier = nullptr;
    AnalysisUpdate::Stage m_stage = AnalysisUpdate::Stage::Estimating;
    QTimer m_pause;
    Job m_job;
};

} // namespace tierscope::ui
