#pragma once

#include "document/document.h"

#include <QWidget>

namespace tierscope::ui {

/// Where the bytes go: a column for each layer, a box for each tensor with the area of its bytes, coloured by tier.
class SizeMap : public QWidget {
    Q_OBJECT

public:
    explicit SizeMap(Document& document, bool showsSelection = true);

    /// Empty if the tensor is not drawn.
    QRectF boxOf(size_t tensor) const;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    bool event(QEvent* event) override;

private:
    struct Column {
        QString title;
        QRectF foot;
        std::vector<std::pair<size_t, QRectF>> boxes;
    };

    std::vector<Column> arrange() const;
    /// One tensor for a box, and all of a column's for its foot.
    std::vector<size_t> tensorsAt(QPointF position) const;

    Document& m_document;
    bool m_showsSelection;
};

} // namespace tierscope::ui
