#pragma once

#include "actions/set_up.h"

class QWidget;

namespace tierscope::ui {

/// Work that is to come first, on the thread of what needed it.
using Preliminary = std::function<void(const Task&)>;

/// Asks whether to install what the error says is missing. If so, `retry` gets the work that installs it.
void offerSetUp(QWidget& owner, const Error& missing, std::function<void(const Preliminary&)> retry);

} // namespace tierscope::ui
