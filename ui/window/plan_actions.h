#pragma once

#include "document/document.h"

class QComboBox;
class QMenu;

namespace tierscope::ui {

/// Adds the edits that apply to the selection. They belong to `owner`, and leave the menu with it.
void addSelectionActions(QMenu& menu, Document& document, QObject* owner);

/// Applies a preset, and shows the one that the plan equals.
QComboBox* makePresetChoice(Document& document);

} // namespace tierscope::ui
