#include "overview/findings_panel.h"

#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/figure.h"
#include "planning/usual_tiers.h"

#include <QButtonGroup>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>
#include <QVBoxLayout>

namespace tierscope::ui {

FindingsPanel::FindingsPanel(Document& document)
    : m_document(document)
    , m_fourBits(fourBitTier(document.model()))
    , m_kinds(new QButtonGroup(this))
    , m_list(named(new QTreeWidget, "findings", tr("Findings")))
    , m_caption(named(makeParagraph({}, Tone::Muted), "findingsCaption", tr("How they are ranked")))
{
    auto* side = named(new QWidget, "findingKinds", {});
    side->setFixedWidth(fontMetrics().averageCharWidth() * 20);
    auto* kinds = new QVBoxLayout(side);
    kinds->setContentsMargins({});
    kinds->setSpacing(1);
    for (const auto& [name, text] : {std::pair("mostFragile", tr("Most fragile")),
                                     {"cheapest", tr("Cheapest to shrink")},
                                     {"bestAtTernary", tr("Best at ternary")}}) {
        auto* button = named(new QPushButton(text), name, text);
        setLook(button, Look::Chip);
        button->setCheckable(true);
        button->setChecked(m_kinds->buttons().isEmpty());
        m_kinds->addButton(button, static_cast<int>(m_kinds->buttons().size()));
        kinds->addWidget(button);
    }
    m_caption->setFont(scaledFont(font(), 0.85));
    m_caption->setContentsMargins(10, 6, 0, 0);
    m_caption->setAlignment(Qt::AlignTop);
    m_caption->setMinimumHeight(1);
    kinds->addWidget(m_caption, 1);

    m_list->setColumnCount(4);
    m_list->setRootIsDecorated(false);
    m_list->setUniformRowHeights(true);
    m_list->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    m_list->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_list->header()->setSectionResizeMode(3, QHeaderView::Stretch);
    m_list->header()->hide();
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(6, 4, 4, 0);
    layout->addWidget(side);
    layout->addWidget(m_list, 1);

    const auto goTo = [this](QTreeWidgetItem* item) {
        if (!item)
            return;
        m_document.select({m_tensors[static_cast<size_t>(m_list->indexOfTopLevelItem(item))]});
        m_document.viewTier(m_tier);
    };
    connect(m_list, &QTreeWidget::itemSelectionChanged, this, [this, goTo] { goTo(m_list->selectedItems().value(0)); });
    connect(m_list, &QTreeWidget::itemClicked, this, goTo);
    m_pause.setSingleShot(true);
    connect(&m_pause, &QTimer::timeout, this, &FindingsPanel::refresh);
    connect(m_kinds, &QButtonGroup::idClicked, this, &FindingsPanel::refresh);
    for (const auto signal : {&Document::viewedTierChanged, &Document::damageChanged, &Document::figuresDropped})
        connect(&document, signal, this, [this] { m_pause.start(0); });
    // Each refresh reads rows of ten tensors, so the many small updates within a stage are gathered.
    connect(&document, &Document::stageChanged, this, [this] {
        if (std::exchange(m_stage, m_document.stage()) != m_stage)
            m_pause.start(0);
        else if (m_stage == AnalysisUpdate::Stage::Estimating && m_document.isAnalysing() && !m_pause.isActive()
                 && !m_job.isRunning())
            m_pause.start(3000);
    });
    connect(&document, &Document::selectionChanged, this, &FindingsPanel::followSelection);
}

void FindingsPanel::showEvent(QShowEvent* /*event*/)
{
    refresh();
}

void FindingsPanel::refresh()
{
    if (!isVisible())
        return;
    const int kind = m_kinds->checkedId();
    const Tier* tier = kind == BestAtTernary ? &ternaryTier(m_document.model())
        : m_document.viewedTier()            ? m_document.viewedTier()
                                             : &m_fourBits;
    m_job.start(
        [model = m_document.sharedModel(), options = m_document.plan().options, figures = m_document.figures(),
         damage = m_document.sharedDamage(), tier, kind](const std::stop_token& stop) {
            return findingsOf(*model, options, figures, *damage, *tier,
                              kind == MostFragile ? Ranking::Fragile : Ranking::Cheap, {.stop = stop});
        },
        [this, tier](const std::vector<Finding>& findings) { fill(findings, *tier); }, m_document.reportFailure());
}

void FindingsPanel::fill(const std::vector<Finding>& findings, const Tier& tier)
{
    const QSignalBlocker quiet(m_list);
    const bool isPartial = m_document.stage() == AnalysisUpdate::Stage::Estimating;
    m_tier = &tier;
    m_tensors.clear();
    m_list->clear();
    m_list->header()->setHidden(findings.empty());
    m_list->setHeaderLabels({tr("At %1").arg(qs(tier.name)), tr("% damage"),
                             tier.showsSparsity ? tr("Zeros") : tr("% weights"), tr("Why")});
    m_list->headerItem()->setToolTip(
        1, plainTooltip(tr("Its share of the predicted damage, with every tensor at this tier.")));
    m_list->headerItem()->setToolTip(
        2, plainTooltip(tier.showsSparsity ? infoOf(Figure::Sparsity).explanation : tr("Its share of the weights.")));
    for (const Finding& finding : findings) {
        const QString label = withoutWeight(m_document.tensor(finding.tensor).label);
        auto* item =
            new QTreeWidgetItem(m_list,
                                {fontMetrics().elidedText(label, Qt::ElideLeft, fontMetrics().averageCharWidth() * 28),
                                 formatPercent(finding.damageShare),
                                 formatPercent(tier.showsSparsity ? finding.measurement.sparsity : finding.weightShare),
                                 qs(finding.reason)});
        for (const int column : {0, 3})
            item->setToolTip(column, plainTooltip(qs(finding.reason), label));
        for (const int column : {1, 2})
            item->setTextAlignment(column, Qt::AlignCenter);
        item->setSizeHint(0, {fontMetrics().horizontalAdvance(item->text(0)) + 16, fontMetrics().height() + 3});
        m_tensors.push_back(finding.tensor);
    }
    const QString basis = m_document.damage().measured() ? tr("from measured sensitivities")
        : m_document.plan().options.isCalibrated()       ? tr("from the calibration and priors by role")
                                                         : tr("from priors by role and depth");
    const QString ranking = m_kinds->checkedId() == MostFragile ? tr("By predicted damage, %1.")
                                                                : tr("By least predicted damage per weight, %1.");
    m_caption->setText(
        findings.empty()
            ? (isPartial ? tr("Estimating…") : tr("%1 changes no tensor of this model.").arg(qs(tier.name)))
            : ranking.arg(basis) + (isPartial ? tr(" Some tensors are not measured yet.") : ""));
    followSelection();
}

void FindingsPanel::followSelection()
{
    const QSignalBlocker quiet(m_list);
    const auto found = std::ranges::find(m_tensors, m_document.current().value_or(SIZE_MAX));
    m_list->setCurrentItem(m_list->topLevelItem(static_cast<int>(found - m_tensors.begin())));
}

} // namespace tierscope::ui
