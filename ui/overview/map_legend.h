#pragma once

#include <QWidget>

namespace tierscope::ui {

/// Says what a map's colours mean: the ramp between two values, or a swatch for each of some names.
class MapLegend : public QWidget {
public:
    MapLegend();

    void showRamp(const QString& low, const QString& high);
    void showSwatches(std::vector<std::pair<QColor, QString>> swatches);
    QSize sizeHint() const override;
    QSize minimumSizeHint() const override { return {0, sizeHint().height()}; }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    /// An entry without a colour is plain text, and one without text either is the ramp.
    int widthOf(const std::pair<QColor, QString>& entry) const;

    std::vector<std::pair<QColor, QString>> m_entries;
};

} // namespace tierscope::ui
