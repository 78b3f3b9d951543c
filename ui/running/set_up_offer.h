#pragma once

#include "actions/set_up.h"

class QWidget;

namespace tierscope::ui {

/// Work that is to come first, on the thread of what needed it. It returns its notes.
using Preliminary = std::function<std::vector<std::string>(const Task&)>;

/// Asks whether to install what the error says is missing. If so, `retry` gets the work that installs it. Given
/// `goOn`, doing without is a choice too.
void offerSetUp(QWidget& owner, const Error& missing, std::function<void(const Preliminary&)> retry,
                std::function<void()> goOn = {});

} // namespace tierscope::ui
