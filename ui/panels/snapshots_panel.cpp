#include "panels/snapshots_panel.h"

#include "base/text.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "planning/comparison.h"

#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>

namespace tierscope::ui {

SnapshotsPanel::SnapshotsPanel(Document& document)
    : m_document(document)
    , m_name(named(new QLineEdit, "snapshotName", tr("Name for a snapshot")))
    , m_status(named(makeParagraph({}, Tone::Muted), "snapshotStatus", tr("Differences")))
    , m_differences(
          named(new TensorList(document, {tr("First"), tr("Second")}), "differences", tr("The tensors that differ")))
{
    m_name->setPlaceholderText(tr("Name for a snapshot of the plan"));
    auto* keepButton = named(new QPushButton(tr("Keep")), "keepSnapshot", tr("Keep a snapshot"));
    auto* grid = new QGridLayout;
    grid->setSpacing(6);
    grid->addWidget(m_name, 0, 0, 1, 2);
    grid->addWidget(keepButton, 0, 2);
    grid->setColumnStretch(1, 1);
    int row = 0;
    for (Side& side : m_sides) {
        const bool isFirst = ++row == 1;
        side.choice =
            named(new Choice, isFirst ? "firstPlan" : "secondPlan", isFirst ? tr("First plan") : tr("Second plan"));
        side.choice->setFixedWidth(fontMetrics().averageCharWidth() * 19);
        side.figures = named(makeLabel(), isFirst ? "firstFigures" : "secondFigures", tr("Size and error"));
        side.figures->setToolTip(
            plainTooltip(tr("The download, and the relative error over all the model's weights.")));
        auto* restore = named(new QPushButton(tr("Restore")), isFirst ? "restoreFirst" : "restoreSecond",
                              tr("Make this snapshot the plan"));
        auto* remove =
            named(new QPushButton(tr("Delete")), isFirst ? "deleteFirst" : "deleteSecond", tr("Delete this snapshot"));
        grid->addWidget(side.choice, row, 0);
        grid->addWidget(side.figures, row, 1);
        grid->addWidget(restore, row, 2);
        grid->addWidget(remove, row, 3);
        connect(side.choice, &QComboBox::activated, this, &SnapshotsPanel::compare);
        connect(side.choice, &QComboBox::currentIndexChanged, this, [restore, remove](int index) {
            restore->setEnabled(index > 0);
            remove->setEnabled(index > 0);
        });
        connect(restore, &QPushButton::clicked, this,
                [this, &side] { m_document.edit(tr("Restore a snapshot"), planOf(side)); });
        connect(remove, &QPushButton::clicked, this, [this, &side] {
            std::vector<Snapshot> snapshots = m_document.snapshots();
            snapshots.erase(snapshots.begin() + side.choice->currentIndex() - 1);
            m_document.setSnapshots(tr("Delete a snapshot"), std::move(snapshots));
        });
    }
    grid->addWidget(m_status, 3, 0, 1, 4, Qt::AlignTop);
    grid->setRowStretch(3, 1);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 0);
    layout->setSpacing(14);
    layout->addLayout(grid, 1);
    layout->addWidget(m_differences, 1);

    connect(keepButton, &QPushButton::clicked, this, &SnapshotsPanel::keep);
    connect(m_name, &QLineEdit::returnPressed, this, &SnapshotsPanel::keep);
    connect(&document, &Document::snapshotsChanged, this, &SnapshotsPanel::listSnapshots);
    connect(&document, &Document::planChanged, this, &SnapshotsPanel::compare);
    listSnapshots();
}

void SnapshotsPanel::showEvent(QShowEvent* /*event*/)
{
    compare();
}

const Plan& SnapshotsPanel::planOf(const Side& side) const
{
    const int index = side.choice->currentIndex();
    return index <= 0 ? m_document.plan() : m_document.snapshots()[static_cast<size_t>(index - 1)].plan;
}

void SnapshotsPanel::keep()
{
    std::vector<Snapshot> snapshots = m_document.snapshots();
    const QString name = m_name->text().trimmed();
    snapshots.push_back(
        {printable(utf8Of(name.isEmpty() ? tr("Snapshot %1").arg(snapshots.size() + 1) : name)), m_document.plan()});
    m_name->clear();
    m_document.setSnapshots(tr("Keep a snapshot"), std::move(snapshots));
}

void SnapshotsPanel::listSnapshots()
{
    for (Side& side : m_sides) {
        side.choice->clear();
        side.choice->addItem(tr("The plan"));
        for (const Snapshot& snapshot : m_document.snapshots())
            side.choice->addItem(qs(snapshot.name));
    }
    m_sides[1].choice->setCurrentIndex(m_sides[1].choice->count() - 1);
    compare();
}

void SnapshotsPanel::compare()
{
    if (!isVisible())
        return;
    for (Side& side : m_sides) {
        side.figures->setText("…");
        side.job.start(
            [model = m_document.sharedModel(), plan = planOf(side)](const std::stop_token& stop) {
                return tr("%1, ~%2 error")
                    .arg(qs(formatBytes(previewOf(*model, plan).download)),
                         formatPercent(relativeErrorOf(model, plan, {.stop = stop})));
            },
            [&side](const QString& text) { side.figures->setText(text); }, m_document.reportFailure());
    }
    std::vector<TensorList::Line> lines;
    const Plan& first = planOf(m_sides[0]);
    const Plan& second = planOf(m_sides[1]);
    for (size_t index = 0; index < first.tensors.size(); ++index) {
        const Outcome left = outcomeOf(m_document.model(), index, first);
        if (const Outcome right = outcomeOf(m_document.model(), index, second); left.name != right.name)
            lines.emplace_back(index, QStringList{qs(left.name), qs(right.name)});
    }
    m_differences->setLines(lines);
    const QString status = tr("They differ in %1%2.")
                               .arg(qs(countOf(lines.size(), "tensor")),
                                    first.options == second.options ? "" : tr(", and in their options"));
    m_status->setText(m_document.snapshots().empty()
                          ? tr("Keep a snapshot to compare later changes with. It is saved with the plan.")
                          : status);
}

} // namespace tierscope::ui
