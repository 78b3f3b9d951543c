#pragma once

class QWidget;

namespace tierscope::ui {

/// Opens a window with the manual's pages, which are compiled in.
void showManual(QWidget& parent);

} // namespace tierscope::ui
