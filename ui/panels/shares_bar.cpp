#include "panels/shares_bar.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"

#include <QHelpEvent>
#include <QPainter>
#include <QPainterPath>
#include <QToolTip>

namespace tierscope::ui {
namespace {

class SharesBar : public QWidget {
public:
    explicit SharesBar(const Document& document)
        : m_document(document)
    {
        setMinimumSize(120, fontMetrics().height() + 8);
        setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        QPainterPath outline;
        outline.addRoundedRect(rect(), 4, 4);
        painter.fillPath(outline, theme().line);
        painter.setFont(scaledFont(font(), 0.85, QFont::Medium));
        for (const auto& [share, place] : places()) {
            QPainterPath part;
            part.addRect(place.adjusted(0, 0, place.width() > 3 && place.right() < width() - 1 ? -1 : 0, 0));
            painter.fillPath(outline.intersected(part), colourOf(share->tier));
            painter.setPen(inkOn(colourOf(share->tier)));
            for (const QString& text : {qs(share->name + "  " + formatBytes(share->bytes)), qs(share->name)}) {
                if (painter.fontMetrics().horizontalAdvance(text) + 8 < place.width()) {
                    painter.drawText(place, Qt::AlignCenter, text);
                    break;
                }
            }
        }
    }

    bool event(QEvent* event) override
    {
        if (event->type() != QEvent::ToolTip)
            return QWidget::event(event);
        QStringList lines;
        for (const auto& [share, place] : places())
            lines.append(
                qs(share->name + ": " + formatBytes(share->bytes) + " in " + countOf(share->tensors, "tensor")));
        QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(),
                           plainTooltip(lines.join('\n'), tr("Bytes by tier")), this);
        return true;
    }

private:
    std::vector<std::pair<const TierShare*, QRectF>> places() const
    {
        std::vector<std::pair<const TierShare*, QRectF>> all;
        if (!m_document.preview())
            return all;
        double total = 0;
        for (const TierShare& share : m_document.preview()->shares)
            total += static_cast<double>(share.bytes);
        double left = 0;
        for (const TierShare& share : m_document.preview()->shares) {
            all.emplace_back(
                &share, QRectF(left, 0, width() * static_cast<double>(share.bytes) / std::max(total, 1.0), height()));
            left = all.back().second.right();
        }
        return all;
    }

    const Document& m_document;
};

} // namespace

QWidget* makeSharesBar(const Document& document)
{
    auto* bar = named(new SharesBar(document), "downloadShares", QObject::tr("Bytes by tier"));
    QObject::connect(&document, &Document::previewChanged, bar, qOverload<>(&QWidget::update));
    return bar;
}

} // namespace tierscope::ui
