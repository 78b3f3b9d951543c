#include "common/model_dialogs.h"

#include "base/text.h"
#include "common/widgets.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QFileInfo>
#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace tierscope::ui {
namespace {

QDialog* openDialog(QWidget* parent, const QString& title, const QString& sentence, QWidget* field)
{
    auto* dialog = named(new QDialog(parent), "modelDialog", title);
    dialog->setWindowTitle(title);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setMinimumWidth(dialog->fontMetrics().averageCharWidth() * 76);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Open | QDialogButtonBox::Cancel);
    setLook(buttons->button(QDialogButtonBox::Open), Look::Primary);
    auto* layout = new QVBoxLayout(dialog);
    layout->setSpacing(10);
    layout->addWidget(makeParagraph(sentence, Tone::Muted));
    layout->addWidget(field);
    layout->addWidget(buttons);
    QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, &QDialog::accept);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    field->setFocus();
    dialog->open();
    return dialog;
}

} // namespace

QString asHubName(const QString& typed)
{
    static const QRegularExpression hasScheme(R"(^(\w+:|(www\.)?(huggingface|hf)\.co/))",
                                              QRegularExpression::CaseInsensitiveOption);
    return hasScheme.match(typed.trimmed()).hasMatch() ? typed.trimmed() : "hf:" + typed.trimmed();
}

QString shortNameOf(const QString& name)
{
    return QFileInfo(QString(name).remove(QRegularExpression(R"(@[0-9a-f]{40}$|/+$)"))).fileName();
}

void askForHubName(QWidget* parent, const QString& title, const TakeName& take)
{
    auto* field = named(new QLineEdit, "hubName", QObject::tr("A name or an address on Hugging Face"));
    field->setPlaceholderText(QObject::tr("owner/model, or an address from the browser"));
    QDialog* dialog = openDialog(
        parent, title, QObject::tr("A repository or one of its files. It opens without being downloaded."), field);
    QObject::connect(dialog, &QDialog::accepted, parent, [field, take] {
        if (!field->text().trimmed().isEmpty())
            take(asHubName(field->text()));
    });
}

void askWhichModel(QWidget* parent, const std::vector<SeveralModels::Choice>& choices, const TakeName& take)
{
    auto* list = named(new QTreeWidget, "modelChoices", QObject::tr("Models"));
    list->setHeaderLabels({QObject::tr("File"), QObject::tr("Size")});
    list->headerItem()->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
    list->setRootIsDecorated(false);
    list->setTextElideMode(Qt::ElideMiddle);
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    std::vector<SeveralModels::Choice> sorted = choices;
    std::ranges::stable_sort(sorted, std::greater(), &SeveralModels::Choice::bytes);
    for (const SeveralModels::Choice& choice : sorted) {
        auto* item = new QTreeWidgetItem(list, {qs(choice.label), qs(formatBytes(choice.bytes))});
        item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
        item->setData(0, Qt::UserRole, pathText(choice.name));
    }
    list->setCurrentItem(list->topLevelItem(0));
    QDialog* dialog = openDialog(
        parent, QObject::tr("Choose a file"),
        QObject::tr("There are several models here. Of one model's files, the largest is the closest to the original."),
        list);
    QObject::connect(list, &QTreeWidget::itemDoubleClicked, dialog, &QDialog::accept);
    QObject::connect(dialog, &QDialog::accepted, parent,
                     [list, take] { take(list->currentItem()->data(0, Qt::UserRole).toString()); });
}

} // namespace tierscope::ui
