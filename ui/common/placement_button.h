#pragma once

#include "model/model.h"
#include "runtimes/llama/gpus.h"

#include <QToolButton>

namespace tierscope::ui {

/// Shows a placement in a few words, and changes it from a menu.
class PlacementButton : public QToolButton {
    Q_OBJECT

public:
    PlacementButton(const Model& model, const char* name);

    const Placement& placement() const { return m_placement; }
    void setPlacement(const Placement& placement);
    void offerGpus(std::vector<Gpu> gpus) { m_gpus = std::move(gpus); }

signals:
    /// By the user.
    void chosen();
    void gpuChosen(uint64_t freeBytes);

private:
    void fill(QMenu& menu);

    const Model& m_model;
    Placement m_placement;
    std::vector<Gpu> m_gpus;
};

} // namespace tierscope::ui
