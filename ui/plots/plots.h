#pragma once

class QWidget;

/// The plots, as plain widgets: no other folder includes QCustomPlot. Each keeps itself up to date.
namespace tierscope::ui {

class Document;

/// The current tensor's MSE against bits per weight. A click on a point assigns its tier.
QWidget* makeErrorPlot(Document& document);

} // namespace tierscope::ui
