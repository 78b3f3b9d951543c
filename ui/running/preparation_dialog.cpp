#include "running/preparation_dialog.h"

#include "base/error.h"
#include "common/widgets.h"
#include "eval/workload/media_files.h"

#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>

namespace tierscope::ui {

std::optional<Preparation> askForPreparation(QWidget* parent, Workload::Kind kind)
{
    QDialog dialog(parent);
    dialog.setWindowTitle(QObject::tr("How the model takes its input"));
    auto* form = new QFormLayout(&dialog);
    form->addRow(makeParagraph(
        QObject::tr("Leave a field empty to follow the preprocessor_config.json beside the model, if it has one."),
        Tone::Muted));
    const auto addField = [&](const char* name, const QString& label, const QString& example, Workload::Kind owner) {
        auto* field = named(new QLineEdit, name, label);
        field->setPlaceholderText(QObject::tr("such as %1").arg(example));
        form->addRow(label, field);
        form->setRowVisible(field, owner == kind);
        return field;
    };
    const std::array fields{
        addField("imageSize", QObject::tr("Size"), "224", Workload::Kind::Images),
        addField("imageMean", QObject::tr("Mean"), "0.485, 0.456, 0.406", Workload::Kind::Images),
        addField("imageDeviation", QObject::tr("Deviation"), "0.229, 0.224, 0.225", Workload::Kind::Images),
        addField("sampleRate", QObject::tr("Sample rate"), "16000", Workload::Kind::Audio)};
    QLabel* fault = named(makeParagraph({}, Tone::Failure), "preparationFault", QObject::tr("What is wrong"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    form->addRow(fault);
    form->addRow(buttons);
    std::optional<Preparation> preparation;
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
        const auto typed = [&](size_t field) { return utf8Of(fields.at(field)->text().trimmed()); };
        try {
            preparation = parsePreparation(typed(0), typed(1), typed(2), typed(3));
            dialog.accept();
        } catch (const UsageError& error) {
            fault->setText(qs(error.what()));
        }
    });
    dialog.exec();
    return preparation;
}

} // namespace tierscope::ui
