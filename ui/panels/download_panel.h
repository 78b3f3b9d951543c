#pragma once

#include "common/placement_button.h"
#include "document/document.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QTreeWidget;

namespace tierscope::ui {

/// The download in parts, beside every preset's, and the memory that the model takes once it is loaded.
class DownloadPanel : public QWidget {
    Q_OBJECT

public:
    explicit DownloadPanel(Document& document);

protected:
    void showEvent(QShowEvent* event) override;

private:
    void refresh();
    void showMemory();
    void weighPresets();

    Document& m_document;
    QComboBox* m_speed;
    PlacementButton* m_placement;
    QTreeWidget* m_files;
    QTreeWidget* m_tiers;
    QTreeWidget* m_roles;
    QTreeWidget* m_presets;
    QTreeWidget* m_memory;
    QLabel* m_runtime;
    std::optional<PlanOptions> m_presetsWeighedWith;
    Job m_presetJob;
};

} // namespace tierscope::ui
