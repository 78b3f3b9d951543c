#include "panels/options_panel.h"

#include "actions/open.h"
#include "actions/running.h"
#include "common/widgets.h"
#include "running/run_status.h"

#include <QFileDialog>
#include <QPushButton>
#include <QScrollArea>
#include <QVBoxLayout>

namespace tierscope::ui {

OptionsPanel::OptionsPanel(Document& document)
    : m_document(document)
    , m_importance(named(makeParagraph(), "importanceName", tr("Importance matrix")))
    , m_notes(named(makeParagraph({}, Tone::Muted), "importanceNotes", tr("Notes on the importance matrix")))
    , m_clear(named(new QPushButton(tr("Remove")), "clearImportance", tr("Remove the importance matrix")))
    , m_making(new RunStatus(document, "importanceRun"))
{
    auto* choose = named(new QPushButton(tr("Choose…")), "chooseImportance", tr("Choose an importance matrix"));

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 4, 12, 6);
    layout->setSpacing(4);
    for (const Option* option : document.model().target().traits().options)
        layout->addLayout(makeOptionRow(*option));
    auto* row = new QHBoxLayout;
    row->addWidget(makeLabel(tr("Importance matrix"), Tone::Heading), 1);
    row->addWidget(choose);
    auto* make = named(new QPushButton(tr("Make…")), "makeImportance", tr("Make an importance matrix from a text"));
    make->setToolTip(plainTooltip(tr("Runs llama-imatrix on a text of yours, and uses the result.")));
    row->addWidget(make);
    layout->addLayout(row);
    make->setVisible(runtimeOf(document.model()).makeImportance != nullptr);
    auto* current = new QHBoxLayout;
    current->addWidget(m_importance, 1);
    current->addWidget(m_clear);
    layout->addLayout(current);
    layout->addWidget(m_making);
    // Notes can run long, so they scroll.
    auto* notes = new QScrollArea;
    notes->setWidgetResizable(true);
    notes->setWidget(m_notes);
    notes->setMinimumHeight(2 * fontMetrics().lineSpacing() + 4);
    m_notes->setAlignment(Qt::AlignTop);
    layout->addWidget(notes, 1);

    connect(m_clear, &QPushButton::clicked, this, [this] {
        change(tr("Remove the importance matrix"), [](PlanOptions& options) { options.importance.reset(); });
    });
    connect(choose, &QPushButton::clicked, this, &OptionsPanel::chooseImportance);
    connect(make, &QPushButton::clicked, this, &OptionsPanel::makeImportance);
    connect(m_making, &RunStatus::runningChanged, make, &QWidget::setDisabled);
    connect(&document, &Document::planChanged, this, &OptionsPanel::refresh);
    refresh();
}

QLayout* OptionsPanel::makeOptionRow(const Option& option)
{
    auto* choice = named(new Choice, std::string(option.key).c_str(), qs(option.label));
    for (const std::string& value : option.choices)
        choice->addItem((qs(value) + ' ' + qs(option.unit)).trimmed());
    choice->setToolTip(plainTooltip(qs(option.sentence)));
    connect(choice, &QComboBox::activated, this, [this, &option](int index) {
        change(tr("Change the %1").arg(qs(option.label).toLower()),
               [&](PlanOptions& options) { option.set(options, static_cast<size_t>(index)); });
    });
    m_choices.emplace_back(&option, choice);
    auto* row = new QHBoxLayout;
    row->addWidget(makeLabel(qs(option.label), Tone::Heading), 1);
    row->addWidget(choice);
    return row;
}

void OptionsPanel::change(const QString& action, const std::function<void(PlanOptions&)>& edit)
{
    PlanOptions options = m_document.plan().options;
    edit(options);
    m_document.setOptions(action, options);
}

void OptionsPanel::refresh()
{
    const PlanOptions& options = m_document.plan().options;
    for (const auto& [option, choice] : m_choices)
        choice->setCurrentIndex(static_cast<int>(option->get(options)));
    m_importance->setText(options.importance ? pathText(options.importance->file()->location().filename())
                                             : tr("None"));
    m_notes->setText(options.importance
                         ? joinedLines(options.importance->notes())
                         : tr("A file from llama-imatrix steers the encoders, and adds the weighted error."));
    m_clear->setVisible(options.importance != nullptr);
}

void OptionsPanel::chooseImportance()
{
    const QString path = QFileDialog::getOpenFileName(this, tr("Importance matrix"),
                                                      pathText(m_document.model().source().mainFile().parent_path()));
    if (path.isEmpty())
        return;
    m_importance->setText(tr("Reading…"));
    m_loading.start([model = m_document.sharedModel(),
                     path = pathOf(path)](const std::stop_token&) { return openImportance(path, *model); },
                    [this](const std::shared_ptr<const Importance>& importance) { use(importance); },
                    [this](const QString& message) {
                        refresh();
                        emit m_document.failed(message);
                    });
}

void OptionsPanel::makeImportance()
{
    const std::filesystem::path& source = m_document.model().source().mainFile();
    const QString text = QFileDialog::getOpenFileName(this, tr("A text like those that the model will read"),
                                                      pathText(source.parent_path()));
    const QString output = text.isEmpty()
        ? text
        : QFileDialog::getSaveFileName(this, tr("Save the importance matrix"),
                                       pathText(std::filesystem::path(source).replace_extension("imatrix")));
    if (output.isEmpty())
        return;
    m_making->start([model = m_document.sharedModel(), text = pathOf(text), output = pathOf(output)](
                        const Task& task) { return tierscope::makeImportance(*model, {{.path = text}}, output, task); },
                    [this](const std::shared_ptr<const Importance>& importance) { use(importance); });
}

void OptionsPanel::use(const std::shared_ptr<const Importance>& importance)
{
    change(tr("Use an importance matrix"), [&](PlanOptions& options) { options.importance = importance; });
}

} // namespace tierscope::ui
