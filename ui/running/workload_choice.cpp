#include "running/workload_choice.h"

#include "actions/running.h"
#include "running/preparation_dialog.h"
#include "running/settings_dialog.h"

#include <QAbstractItemView>
#include <QFileDialog>

namespace tierscope::ui {

constexpr int kIsFolderRole = Qt::UserRole + 1;

WorkloadChoice::WorkloadChoice(Document& document)
    : Choice({tr("Built-in text"), tr("Built-in questions")})
    , m_document(document)
    , m_folder(pathText(document.model().source().defaultOutputPath().parent_path()))
    , m_requests{{Workload::Kind::Text}, {Workload::Kind::Questions}}
{
    named(this, "workload", tr("What to run the model on"));
    setToolTip(plainTooltip(
        tr("What the model is calibrated and scored on. The built-in text and questions are model-written and general; "
           "your own, like those that the model will meet, say more.")));
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
    setMinimumContentsLength(11);
    view()->setMinimumWidth(fontMetrics().averageCharWidth() * 24);
    insertSeparator(count());
    addItem(tr("A text file…"), static_cast<int>(Workload::Kind::Text));
    addItem(tr("A folder of texts…"), static_cast<int>(Workload::Kind::Text));
    setItemData(count() - 1, true, kIsFolderRole);
    addItem(tr("A question file…"), static_cast<int>(Workload::Kind::Questions));
    if (runtimeOf(document.model()).takesArrays) {
        for (const auto& [text, kind] : {std::pair(tr("A folder of pictures…"), Workload::Kind::Images),
                                         std::pair(tr("A folder of sounds…"), Workload::Kind::Audio),
                                         std::pair(tr("A folder of .npy…"), Workload::Kind::Inputs)}) {
            addItem(text, static_cast<int>(kind));
            setItemData(count() - 1, true, kIsFolderRole);
        }
    }
    connect(this, &QComboBox::activated, this, &WorkloadChoice::choose);
}

void WorkloadChoice::choose(int index)
{
    if (itemData(index).isValid())
        ask(static_cast<Workload::Kind>(itemData(index).toInt()), itemData(index, kIsFolderRole).toBool());
    else
        m_chosen = index;
    setCurrentIndex(m_chosen);
    m_document.scores().workload = m_requests[static_cast<size_t>(m_chosen)];
}

bool WorkloadChoice::ask(Workload::Kind kind, bool isFolder)
{
    const bool isMedia = kind == Workload::Kind::Images || kind == Workload::Kind::Audio;
    const QString title = !isMedia       ? accessibleName()
        : kind == Workload::Kind::Images ? tr("A folder of pictures like those that the model will meet")
                                         : tr("A folder of sounds like those that the model will meet");
    const QString path = isFolder ? QFileDialog::getExistingDirectory(this, title, m_folder)
                                  : QFileDialog::getOpenFileName(this, title, m_folder);
    const bool hasConfig = std::ranges::any_of(m_document.model().source().companions(), [](const InputFilePtr& file) {
        return file->name() == "preprocessor_config.json";
    });
    const std::optional<Preparation> preparation =
        isMedia && !hasConfig && !path.isEmpty() ? askForPreparation(this, kind) : Preparation();
    if (path.isEmpty() || !preparation)
        return false;
    m_chosen = static_cast<int>(m_requests.size());
    m_requests.push_back({.kind = kind, .path = pathOf(path), .preparation = *preparation});
    insertItem(m_chosen, QFileInfo(path).fileName());
    m_folder = QFileInfo(path).path();
    return true;
}

bool WorkloadChoice::askForWhatTheModelReads()
{
    const Workload::Kind usual = usualWorkloadOf(m_document.model());
    if (usual == Workload::Kind::Text || !m_document.scores().workload.path.empty()
        || m_document.plan().options.isCalibrated())
        return true;
    const bool hasChosen = ask(usual, true);
    choose(m_chosen);
    return hasChosen;
}

RunChoice runChoiceOf(const Document& document)
{
    RunChoice run{document.scores().workload};
    run.workload.orderings = RunPreferences::remembered().orderings;
    return run;
}

} // namespace tierscope::ui
