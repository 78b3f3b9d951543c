#include "panels/options_panel.h"

#include "common/widgets.h"
#include "formats/formats.h"
#include "formats/runtimes.h"
#include "running/run_status.h"

#include <QFileDialog>
#include <QPushButton>
#include <QScrollArea>
#include <QVBoxLayout>

namespace tierscope::ui {

OptionsPanel::OptionsPanel(Document& document)
    : m_document(document)
    , m_blockSize(named(new Choice, "blockSize", tr("Block size")))
    , m_compute(named(new Choice({"fp32", "fp16"}), "compute", tr("Compute type")))
    , m_importance(named(makeParagraph(), "importanceName", tr("Importance matrix")))
    , m_notes(named(makeParagraph({}, Tone::Muted), "importanceNotes", tr("Notes on the importance matrix")))
    , m_clear(named(new QPushButton(tr("Remove")), "clearImportance", tr("Remove the importance matrix")))
    , m_making(new RunStatus(document, "importanceRun"))
{
    for (const size_t size : kBlockSizes)
        m_blockSize->addItem(tr("%1 weights").arg(size));
    auto* choose = named(new QPushButton(tr("Choose…")), "chooseImportance", tr("Choose an importance matrix"));

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 4, 12, 6);
    layout->setSpacing(4);
    const bool applies = document.model().hasGraphOptions();
    const auto addOption = [&](const QString& title, QWidget* control, const QString& explanation) {
        auto* row = new QHBoxLayout;
        row->addWidget(makeLabel(title, Tone::Heading), 1);
        row->addWidget(control);
        control->setEnabled(applies);
        layout->addLayout(row);
        control->setToolTip(plainTooltip(applies ? explanation : tr("For ONNX models only.")));
    };
    addOption(tr("Block size"), m_blockSize,
              tr("How many weights of q4 and q4z share a scale. Smaller blocks are more accurate, and larger."));
    addOption(tr("Compute type"), m_compute,
              tr("fp16 suits WebGPU. It also halves the tensors that the plan leaves alone."));
    auto* row = new QHBoxLayout;
    row->addWidget(makeLabel(tr("Importance matrix"), Tone::Heading), 1);
    row->addWidget(choose);
    auto* make = named(new QPushButton(tr("Make…")), "makeImportance", tr("Make an importance matrix from a text"));
    make->setToolTip(plainTooltip(tr("Runs llama-imatrix on a text of yours, and uses the result.")));
    row->addWidget(make);
    layout->addLayout(row);
    make->setVisible(worksWithLlamaTools(document.model()));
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

    connect(m_blockSize, &QComboBox::activated, this, [this](int index) {
        change(tr("Change the block size"),
               [index](PlanOptions& options) { options.blockSize = kBlockSizes[static_cast<size_t>(index)]; });
    });
    connect(m_compute, &QComboBox::activated, this, [this](int index) {
        change(tr("Change the compute type"),
               [index](PlanOptions& options) { options.compute = static_cast<Compute>(index); });
    });
    connect(m_clear, &QPushButton::clicked, this, [this] {
        change(tr("Remove the importance matrix"), [](PlanOptions& options) { options.importance.reset(); });
    });
    connect(choose, &QPushButton::clicked, this, &OptionsPanel::chooseImportance);
    connect(make, &QPushButton::clicked, this, &OptionsPanel::makeImportance);
    connect(&document, &Document::planChanged, this, &OptionsPanel::refresh);
    refresh();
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
    m_blockSize->setCurrentIndex(
        static_cast<int>(std::ranges::find(kBlockSizes, options.blockSize) - kBlockSizes.begin()));
    m_compute->setCurrentIndex(static_cast<int>(options.compute));
    m_importance->setText(options.importance ? pathText(options.importance->file()->path().filename()) : tr("None"));
    m_notes->setText(options.importance
                         ? joinedLines(options.importance->notes())
                         : tr("A file from llama-imatrix steers the encoders, and adds the weighted error."));
    m_clear->setVisible(options.importance != nullptr);
}

void OptionsPanel::chooseImportance()
{
    const QString path = QFileDialog::getOpenFileName(this, tr("Importance matrix"),
                                                      pathText(m_document.model().mainFile().parent_path()));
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
    const std::filesystem::path& source = m_document.model().mainFile();
    const QString text = QFileDialog::getOpenFileName(this, tr("A text like those that the model will read"),
                                                      pathText(source.parent_path()));
    const QString output = text.isEmpty()
        ? text
        : QFileDialog::getSaveFileName(this, tr("Save the importance matrix"),
                                       pathText(std::filesystem::path(source).replace_extension("imatrix")));
    if (output.isEmpty())
        return;
    m_making->start(
        [model = m_document.sharedModel(), text = pathOf(text), output = pathOf(output)](const Task& task) {
            task.say("Running llama-imatrix");
            tierscope::makeImportance(*model, loadWorkload({.path = text}, Purpose::Importance), {}, output, task);
            return openImportance(output, *model);
        },
        [this](const std::shared_ptr<const Importance>& importance) { use(importance); });
}

void OptionsPanel::use(const std::shared_ptr<const Importance>& importance)
{
    change(tr("Use an importance matrix"), [&](PlanOptions& options) { options.importance = importance; });
}

} // namespace tierscope::ui
