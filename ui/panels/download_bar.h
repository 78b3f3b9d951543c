#pragma once

#include "document/document.h"

#include <QWidget>

class QLabel;
class QToolButton;

namespace tierscope::ui {

/// The size of the export, what it is made of, and how far the analysis has come.
class DownloadBar : public QWidget {
    Q_OBJECT

public:
    explicit DownloadBar(Document& document);

    /// Shows what assigning the tier would do to the download and the damage, until it is called with none.
    void showChoice(std::span<const size_t> tensors, const Tier* tier);

private:
    void showPreview();
    void showDamage();
    void showStage();
    void changeEffort();

    Document& m_document;
    QLabel* m_size;
    QLabel* m_saving;
    QLabel* m_bits;
    QLabel* m_damage;
    QLabel* m_stage;
    QToolButton* m_effort;
    bool m_isHovering = false;
    Job m_choiceJob;
};

} // namespace tierscope::ui
