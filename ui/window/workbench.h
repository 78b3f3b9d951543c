#pragma once

#include "document/trade_off.h"
#include "window/places.h"

#include <QPointer>
#include <QWidget>

namespace tierscope::ui {

/// Every view of one document. They are made together, put into the window's places, and deleted together.
class Workbench : public QObject {
    Q_OBJECT

public:
    Workbench(QWidget& window, const Places& places, Document& document);
    ~Workbench() override;

    TradeOff& tradeOff() { return *m_tradeOff; }

private:
    template <typename Holder, typename Widget>
    Widget* place(Holder* holder, Widget* widget);

    TradeOff* m_tradeOff;
    QList<QPointer<QWidget>> m_widgets;
};

} // namespace tierscope::ui
