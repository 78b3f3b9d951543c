#include "panels/download_bar.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "panels/shares_bar.h"
#include "report/plan_report.h"

#include <QHBoxLayout>
#include <QTimer>
#include <QToolButton>

namespace tierscope::ui {

DownloadBar::DownloadBar(Document& document)
    : m_document(document)
    , m_size(named(makeLabel("…"), "downloadSize", tr("Download size")))
    , m_saving(named(makeLabel({}, Tone::Muted), "downloadSaving", tr("Saving")))
    , m_bits(named(makeLabel(), "downloadBits", tr("Bits per weight")))
    , m_damage(named(makeLabel(), "planDamage", tr("Predicted damage")))
    , m_stage(named(makeLabel({}, Tone::Muted), "analysisStage", tr("Analysis")))
    , m_effort(named(new QToolButton, "analysisEffort", tr("Pause or extend the analysis")))
{
    m_size->setFont(scaledFont(font(), 1.6, QFont::Bold));
    // Fixed widths keep the bar still while the numbers change.
    m_size->setMinimumWidth(m_size->fontMetrics().horizontalAdvance("000.0 MB"));
    m_saving->setMinimumWidth(fontMetrics().horizontalAdvance("IQ4_XS: 000.0 MB, +00.0 MB"));
    m_damage->setMinimumWidth(fontMetrics().horizontalAdvance("Damage 0.00× Q4_K_M's, +00%"));
    m_damage->setToolTip(plainTooltip(tr("How far this mix is predicted to move the model's output, as a multiple of "
                                         "what the usual preset would with the same calibration. Lower is better.")));
    m_stage->setMinimumWidth(fontMetrics().horizontalAdvance("Measuring exactly 00%"));
    m_stage->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
    m_bits->setToolTip(plainTooltip(tr("All the tensors' bytes over all their weights, scales included.")));
    m_stage->setToolTip(plainTooltip(
        document.model().source().isSampled()
            ? tr("Figures are rough estimates from a few rows of each tensor. Making them exact reads the whole "
                 "model.")
            : tr("Figures start as estimates from a sample, marked with ~, and become exact in the background.")));

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(12, 2, 12, 2);
    setLook(m_effort, Look::Compact);
    layout->setSpacing(14);
    setMinimumHeight(2 * fontMetrics().height() + 6);
    layout->addWidget(makeLabel(tr("Download")));
    layout->addSpacing(-8);
    for (QWidget* widget : std::initializer_list<QWidget*>{m_size, m_saving, m_bits, m_damage, makeSharesBar(document),
                                                           m_stage, m_effort})
        layout->addWidget(widget);
    connect(&document, &Document::previewChanged, this, &DownloadBar::showPreview);
    connect(&document, &Document::figuresChanged, this, &DownloadBar::showDamage);
    connect(&document, &Document::stageChanged, this, &DownloadBar::showStage);
    if (document.model().source().isRemote()) {
        // Exports and the inspector fetch too.
        auto* timer = new QTimer(this);
        connect(timer, &QTimer::timeout, this, &DownloadBar::showStage);
        timer->start(500);
    }
    connect(m_effort, &QToolButton::clicked, this, &DownloadBar::changeEffort);
    showStage();
}

void DownloadBar::showPreview()
{
    m_choiceJob.cancel();
    m_isHovering = false;
    const Preview* preview = m_document.preview();
    if (!preview)
        return;
    m_size->setText(qs(formatBytes(preview->download)));
    m_size->setAccessibleDescription(exactBytes(preview->download));
    QStringList files;
    for (const FileSize& file : preview->downloadedFiles())
        files.append(pathText(file.path.filename()) + ": " + exactBytes(file.bytes));
    m_size->setToolTip(plainTooltip(files.join('\n'), exactBytes(preview->download)));
    m_saving->setText(qs(describeSaving(m_document.model(), *preview)));
    setTone(m_saving, Tone::Muted);
    m_bits->setText(tr("%1 bits per weight").arg(preview->bitsPerWeight, 0, 'f', 2));
    showDamage();
}

void DownloadBar::showChoice(std::span<const size_t> tensors, const Tier* tier)
{
    showPreview();
    Skips skips;
    Plan plan = tier ? m_document.planWith(tensors, tier, skips) : Plan();
    if (!tier || !m_document.isPreviewCurrent() || skips.size() == tensors.size())
        return;
    if (const double change = m_document.damageChange(tensors, *tier); std::isnormal(change)) {
        const DamageScale& scale = m_document.damageScale();
        m_damage->setText(
            tr("Predicted damage %1, %2").arg(scale.describe(scale.plan + change), scale.describeChange(change)));
        m_isHovering = true;
    }
    m_choiceJob.start(
        [model = m_document.sharedModel(), plan = std::move(plan)](const std::stop_token&) {
            return previewOf(*model, plan).download;
        },
        [this, tier](uint64_t download) {
            const QString change =
                describeByteChange(static_cast<double>(download) - static_cast<double>(m_document.preview()->download));
            m_saving->setText(QString("%1: %2, %3").arg(qs(tier->name), qs(formatBytes(download)), change));
            setTone(m_saving, Tone::Normal);
        },
        [](const QString&) {});
}

void DownloadBar::showDamage()
{
    if (!m_isHovering)
        m_damage->setText(
            tr("Predicted damage %1").arg(m_document.damageScale().describe(m_document.damageScale().plan)));
}

void DownloadBar::showStage()
{
    using Stage = AnalysisUpdate::Stage;
    const Stage stage = m_document.stage();
    const bool isPaused = m_document.effort() == Focus::Effort::Paused;
    const bool hasEstimates = stage == Stage::Idle && m_document.hasEstimates();
    const Source& source = m_document.model().source();
    QString text = !hasEstimates ? tr("All errors exact")
        : source.isSampled()     ? tr("≈ marks a rough estimate")
                                 : tr("~ marks an estimate");
    QString action = hasEstimates && m_document.effort() == Focus::Effort::Usual ? tr("Make exact") : QString();
    if (stage == Stage::Failed) {
        text = tr("Analysis stopped");
    } else if (isPaused) {
        text = tr("Measuring paused");
        action = tr("Resume");
    } else if (stage != Stage::Idle) {
        text = QString("%1 %2%")
                   .arg(stage == Stage::Refining ? tr("Measuring exactly") : tr("Estimating"))
                   .arg(static_cast<int>(100 * m_document.progress()));
        action = tr("Pause");
    }
    m_stage->setText(source.isRemote() ? qs(source.describeFetched()) + " · " + text : text);
    m_effort->setText(action);
    m_effort->setVisible(!action.isEmpty());
}

void DownloadBar::changeEffort()
{
    if (m_document.effort() == Focus::Effort::Paused)
        m_document.setEffort(Focus::Effort::Usual);
    else
        m_document.setEffort(m_document.stage() == AnalysisUpdate::Stage::Idle ? Focus::Effort::Everything
                                                                               : Focus::Effort::Paused);
}

} // namespace tierscope::ui
