#pragma once

#include <QImage>

#include <string>

class QWidget;

namespace tierscope::ui {

class Document;

/// Gives a plot the context menu that saves it as PNG or PDF, and returns it.
QWidget* savable(QWidget* plot, Document& document);

/// At twice the size's pixels.
QImage pictureOf(QWidget& plot, QSize size);
std::string pngOf(const QImage& image);

} // namespace tierscope::ui
