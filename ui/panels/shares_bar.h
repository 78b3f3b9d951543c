#pragma once

#include "document/document.h"

class QWidget;

namespace tierscope::ui {

/// The bytes of each tier of the plan, side by side.
QWidget* makeSharesBar(const Document& document);

} // namespace tierscope::ui
