#pragma once

#include "matrix/matrix_settings.h"

#include <QToolButton>

namespace tierscope::ui {

struct ColouringInfo {
    Colouring colouring;
    const char* name;
    /// What blue and orange stand for.
    const char* low;
    const char* high;
    const char* explanation;
};

/// In the order of a menu.
std::span<const ColouringInfo> colouringInfos();

/// Says what the matrix's colours mean.
class ColourLegend : public QToolButton {
public:
    ColourLegend();

    void setColouring(Colouring colouring, Figure figure);
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    const ColouringInfo* m_info;
    QString m_low;
    QString m_high;
};

} // namespace tierscope::ui
