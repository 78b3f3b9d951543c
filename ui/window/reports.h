#pragma once

#include "document/document.h"

class QMenu;

namespace tierscope::ui {

/// Writes the document out for people: the table, any plot, and a model card. Files are written in the background.
class Reports : public QObject {
    Q_OBJECT

public:
    /// Adds its actions to the menu, and to the context menu of every plot in the window.
    Reports(Document& document, QWidget& window, QMenu& menu, QObject* parent);

private:
    using Files = std::vector<std::pair<std::filesystem::path, std::string>>;

    QString askForPath(const QString& title, const QString& suffix, const QString& kinds);
    void write(const QString& path, std::function<Files(const std::stop_token&)> make);
    void saveTable();
    void savePicture(QWidget& plot);
    void saveCard();

    Document& m_document;
    QWidget& m_window;
    Job m_job;
};

} // namespace tierscope::ui
