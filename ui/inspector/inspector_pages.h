#pragma once

class QWidget;

namespace tierscope::ui {

class Document;

/// The current tensor, its place in the graph where the model has one, and the model as a whole, behind a switch.
QWidget* makeInspectorPages(Document& document);

} // namespace tierscope::ui
