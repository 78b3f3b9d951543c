#include "common/save_dialog.h"

#include "common/widgets.h"
#include "platform/output_file.h"

#include <QFileDialog>
#include <QMessageBox>
#include <QPushButton>

namespace tierscope::ui {
namespace {

bool mayReplace(QWidget& parent, const QString& title, const QStringList& paths)
{
    QStringList taken;
    for (const QString& path : paths) {
        if (nameIsTaken(pathOf(path)))
            taken.append(QFileInfo(path).fileName());
    }
    if (taken.isEmpty())
        return true;
    const QString text = taken.size() == 1 ? QObject::tr("%1 exists already, and would be replaced.")
                                           : QObject::tr("These files exist already, and would be replaced:\n\n%1");
    QMessageBox question(QMessageBox::Warning, title, text.arg(taken.join('\n')),
                         QMessageBox::Yes | QMessageBox::Cancel, &parent);
    question.setTextFormat(Qt::PlainText);
    question.button(QMessageBox::Yes)->setText(QObject::tr("&Replace"));
    question.setDefaultButton(QMessageBox::Cancel);
    return question.exec() == QMessageBox::Yes;
}

} // namespace

QString askWhereToSave(QWidget& parent, const SaveRequest& request)
{
    QString kind;
    QString path = QFileDialog::getSaveFileName(&parent, request.title, request.suggestion, request.kinds, &kind,
                                                QFileDialog::DontConfirmOverwrite);
    if (path.isEmpty())
        return {};
    // A name such as "mix-4.5" has no suffix, although it has a dot. Some desktops do not say which kind was chosen.
    if (!request.kinds.contains("*." + QFileInfo(path).suffix() + ')', Qt::CaseInsensitive))
        path += (kind.isEmpty() ? request.kinds : kind).section('*', 1).section(')', 0, 0);
    const QStringList others = request.companions ? request.companions(path) : QStringList();
    return mayReplace(parent, request.title, QStringList{path} + others) ? path : QString();
}

} // namespace tierscope::ui
