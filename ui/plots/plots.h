#pragma once

#include <QSize>

#include <vector>

class QComboBox;
class QPaintDevice;
class QWidget;

namespace tierscope {
struct AnswerComparison;
struct Question;
} // namespace tierscope

/// The plots, as plain widgets: no other folder includes QCustomPlot. Each keeps itself up to date.
namespace tierscope::ui {

class Document;
class TensorDetail;
class TradeOff;

/// Paints a plot as it is now, whether or not it is on screen.
void paintPlot(QWidget& plot, QPaintDevice& device, QSize size);

/// The current tensor's MSE against bits per weight. A click on a point puts its tier in view.
QWidget* makeErrorPlot(Document& document);

/// The weights, with their decoded values over them.
QWidget* makeHistogram(TensorDetail& detail);

/// Rows against columns, zoomed by the wheel. The choice's first item is error, and its second the weights.
QWidget* makeTensorMap(TensorDetail& detail, QComboBox& choice);

/// MSE along one axis. The choice's items are rows, columns and experts.
QWidget* makeErrorProfile(TensorDetail& detail, QComboBox& choice);

/// The root mean square of each of its inputs, as the calibration saw them.
QWidget* makeInputProfile(TensorDetail& detail);

/// Predicted damage against size. A click on the curve fits a mix to that size, and one on a point adopts it.
QWidget* makeTradeOffPlot(TradeOff& tradeOff);

/// Each prompt's top-two letter margin, before against after.
QWidget* makeMarginPlot();
void showMargins(QWidget& plot, const AnswerComparison& answers, const std::vector<Question>& questions);

} // namespace tierscope::ui
