#include "panels/compare_panel.h"

#include "actions/open.h"
#include "base/text.h"
#include "common/model_dialogs.h"
#include "common/widgets.h"
#include "matrix/figure.h"

#include <QFileDialog>
#include <QPushButton>
#include <QVBoxLayout>

namespace tierscope::ui {

ComparePanel::ComparePanel(Document& document)
    : m_document(document)
    , m_status(named(makeParagraph({}, Tone::Muted), "compareStatus", tr("Comparison")))
    , m_open(named(new QPushButton, "openOther", tr("Open another file to compare")))
    , m_openRemote(named(new QPushButton(tr("From the Hub…")), "openRemoteOther", tr("Compare a file on Hugging Face")))
    , m_adopt(named(new QPushButton(tr("Adopt its mix")), "adoptMix", tr("Adopt the other file's mix")))
    , m_list(named(new TensorList(document, {tr("Its type"), tr("Bits"), tr("Real MSE"), tr("Relative error")}),
                   "compared", tr("The other file's tensors")))
{
    auto* side = new QVBoxLayout;
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(6);
    buttons->addWidget(m_open);
    buttons->addWidget(m_openRemote);
    buttons->addWidget(m_adopt);
    side->addLayout(buttons);
    side->addWidget(m_status, 1);
    m_status->setAlignment(Qt::AlignTop);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 0);
    layout->setSpacing(14);
    layout->addLayout(side, 1);
    layout->addWidget(m_list, 3);
    connect(m_open, &QPushButton::clicked, this, &ComparePanel::chooseFile);
    connect(m_openRemote, &QPushButton::clicked, this, [this] {
        askForHubName(this, tr("A quantised version of this model"),
                      [this](const QString& name) { compareWith(name); });
    });
    connect(m_adopt, &QPushButton::clicked, this, [this] {
        Plan plan = m_document.plan();
        const Skips skips = adoptMix(m_document.model(), m_comparison, plan);
        m_document.edit(tr("Adopt the other file's mix"), std::move(plan), skips);
    });
    showComparison();
}

void ComparePanel::chooseFile()
{
    if (m_job.isRunning()) {
        m_job.cancel();
        return showComparison();
    }
    const QString path =
        QFileDialog::getOpenFileName(this, tr("A quantised version of this model"),
                                     pathText(m_document.model().source().defaultOutputPath().parent_path()));
    if (!path.isEmpty())
        compareWith(path);
}

void ComparePanel::compareWith(const QString& name)
{
    m_open->setText(tr("Cancel"));
    m_status->setText(tr("Opening %1…").arg(shortNameOf(name)));
    m_job.start(
        [this, model = m_document.sharedModel(), name](const std::stop_token& stop) {
            const Task task = watchedTask(stop, [this](const Progress& progress) {
                m_status->setText(tr("Comparing… %1%").arg(qRound(100 * progress.share)));
            });
            return resultOrChoices([&] {
                const ModelPtr other = openModel(pathOf(name));
                const bool measures = !model->source().isSampled() && !other->source().isSampled();
                return std::tuple(measures ? compareModels(*model, *other, task) : compareHeaders(*model, *other),
                                  measures,
                                  totalSize(other->source().files()) + totalSize(model->source().companions()));
            });
        },
        [this, name](const OrChoices<std::tuple<Comparison, bool, uint64_t>>& answer) {
            if (answer.result) {
                uint64_t bytes = 0;
                std::tie(m_comparison, m_isMeasured, bytes) = *answer.result;
                m_name = shortNameOf(name);
                Plan mix = m_document.plan();
                adoptMix(m_document.model(), m_comparison, mix);
                emit opened(m_name, mix, bytes);
            } else {
                askWhichModel(this, answer.choices, [this](const QString& chosen) { compareWith(chosen); });
            }
            showComparison();
        },
        [this](const QString& message) {
            showComparison();
            emit m_document.failed(message);
        });
}

void ComparePanel::showComparison()
{
    std::vector<TensorList::Line> lines;
    uint64_t bytes = 0;
    uint64_t weights = 0;
    for (const Compared& compared : m_comparison.tensors) {
        const Tensor& tensor = m_document.tensor(compared.tensor);
        bytes += compared.bytes;
        weights += tensor.weights();
        if (tensor.isAdjustable() || compared.mse > 0)
            lines.emplace_back(
                compared.tensor,
                QStringList{qs(compared.type), qs(formatBits(bitsPerWeight(compared.bytes, tensor.weights()))),
                            qs(formatError(compared.mse)),
                            std::isfinite(compared.relativeError) ? formatPercent(compared.relativeError) : "–"});
    }
    m_list->setLines(lines);
    m_open->setText(tr("Open a file…"));
    m_adopt->setEnabled(!m_comparison.tensors.empty());
    QString status = tr("Open someone's quantised version of this model to see each tensor's type and real error.");
    if (!m_comparison.tensors.empty())
        status = tr("%1: %2 of tensors, %3 bits per weight.")
                     .arg(m_name, qs(formatBytes(bytes)), qs(formatBits(bitsPerWeight(bytes, weights))));
    if (!m_comparison.tensors.empty() && !m_isMeasured)
        status += tr(" Only its header was read, so there are no errors to show.");
    m_status->setText(
        m_comparison.missing.empty() ? status : status + tr(" It lacks %1.").arg(qs(listOf(m_comparison.missing))));
}

} // namespace tierscope::ui
