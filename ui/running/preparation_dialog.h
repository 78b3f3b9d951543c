#pragma once

#include "runtimes/workload.h"

#include <optional>

class QWidget;

namespace tierscope::ui {

/// For pictures or sounds, where a model may have no preprocessor_config.json. Nothing if the user cancels.
std::optional<Preparation> askForPreparation(QWidget* parent, Workload::Kind kind);

} // namespace tierscope::ui
