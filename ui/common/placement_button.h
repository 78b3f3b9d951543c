#pragma once

#include "model/model.h"

#include <QToolButton>

namespace tierscope::ui {

/// Shows a placement in a few words, and changes it from a menu.
class PlacementButton : public QToolButton {
    Q_OBJECT

public:
    PlacementButton(const Model& model, const char* name);

    const Placement& placement() const { return m_placement; }
    void setPlacement(const Placement& placement);

signals:
    /// By the user.
    void chosen();

private:
    void fill(QMenu& menu);

    const Model& m_model;
    Placement m_placement;
};

} // namespace tierscope::ui
