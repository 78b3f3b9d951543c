#pragma once

#include <QStringList>

#include <functional>

class QWidget;

namespace tierscope::ui {

struct SaveRequest {
    QString title;
    QString suggestion;
    /// As QFileDialog's filters, with one suffix each.
    QString kinds;
    /// The other files that are written with the one that is named.
    std::function<QStringList(const QString& path)> companions;
};

/// Asks for a name, gives it the chosen kind's suffix if it has none of theirs, and only then asks about every file
/// that would be replaced. Empty if the user gives up.
QString askWhereToSave(QWidget& parent, const SaveRequest& request);

} // namespace tierscope::ui
