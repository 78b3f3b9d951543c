#include "running/workload_choice.h"

#include "actions/running.h"
#include "running/settings_dialog.h"

#include <QAbstractItemView>
#include <QFileDialog>

namespace tierscope::ui {

constexpr int kIsFolderRole = Qt::UserRole + 1;

WorkloadChoice::WorkloadChoice(const Model& model, const char* name)
    : Choice({tr("Built-in text"), tr("Built-in questions")})
    , m_folder(pathText(model.source().namesake().parent_path()))
    , m_requests{{Workload::Kind::Text}, {Workload::Kind::Questions}}
{
    named(this, name, tr("What to run the model on"));
    setToolTip(
        plainTooltip(tr("What to run the model on. The built-in text and questions are model-written and general; "
                        "your own, like those that the model will meet, say more.")));
    setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
    setMinimumContentsLength(13);
    view()->setMinimumWidth(fontMetrics().averageCharWidth() * 24);
    insertSeparator(count());
    addItem(tr("A text file…"), static_cast<int>(Workload::Kind::Text));
    addItem(tr("A folder of texts…"), static_cast<int>(Workload::Kind::Text));
    setItemData(count() - 1, true, kIsFolderRole);
    addItem(tr("A question file…"), static_cast<int>(Workload::Kind::Questions));
    if (runtimeOf(model).takesArrays) {
        for (const auto& [text, kind] : {std::pair(tr("A folder of pictures…"), Workload::Kind::Images),
                                         std::pair(tr("A folder of sounds…"), Workload::Kind::Audio),
                                         std::pair(tr("A folder of .npy…"), Workload::Kind::Inputs)}) {
            addItem(text, static_cast<int>(kind));
            setItemData(count() - 1, true, kIsFolderRole);
        }
    }
    connect(this, &QComboBox::activated, this, &WorkloadChoice::choose);
}

WorkloadRequest WorkloadChoice::request() const
{
    WorkloadRequest request = m_requests[static_cast<size_t>(m_chosen)];
    request.orderings = RunPreferences::remembered().orderings;
    return request;
}

void WorkloadChoice::choose(int index)
{
    if (!itemData(index).isValid()) {
        m_chosen = index;
        return;
    }
    const auto kind = static_cast<Workload::Kind>(itemData(index).toInt());
    const QString path = itemData(index, kIsFolderRole).toBool()
        ? QFileDialog::getExistingDirectory(this, accessibleName(), m_folder)
        : QFileDialog::getOpenFileName(this, accessibleName(), m_folder);
    if (!path.isEmpty()) {
        m_chosen = static_cast<int>(m_requests.size());
        m_requests.push_back({kind, pathOf(path)});
        insertItem(m_chosen, QFileInfo(path).fileName());
        m_folder = QFileInfo(path).path();
    }
    setCurrentIndex(m_chosen);
}

} // namespace tierscope::ui
