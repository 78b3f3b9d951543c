#include "running/trade_off_panel.h"

#include "actions/make_mix.h"
#include "actions/running.h"
#include "base/text.h"
#include "common/save_dialog.h"
#include "common/theme.h"
#include "eval/sensitivity/sensitivity.h"
#include "goal/advice_list.h"
#include "plots/picture.h"
#include "plots/plots.h"
#include "running/run_status.h"
#include "running/settings_dialog.h"
#include "running/workload_choice.h"

#include <QFileDialog>
#include <QGridLayout>
#include <QMenu>
#include <QPushButton>
#include <QToolButton>

namespace tierscope::ui {

TradeOffPanel::TradeOffPanel(TradeOff& tradeOff)
    : m_document(tradeOff.document())
    , m_tradeOff(&tradeOff)
    , m_basis(named(makeLabel({}, Tone::Muted), "damageBasis", tr("Where the predictions come from")))
    , m_unpin(named(new QPushButton(tr("Unpin all")), "unpinAll", tr("Unpin every tensor, and refit")))
    , m_run(new RunStatus(m_document, "measureRun", Qt::Horizontal))
{
    m_basis->setFont(scaledFont(m_basis->font(), 0.88));
    m_basis->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    setLook(m_unpin, Look::Compact);
    QToolButton* tiers =
        makeMenuButton(tr("Allowed tiers"), "allowedTiers", [this](QMenu& menu) { fillTierMenu(menu); });
    tiers->setToolTip(plainTooltip(tr("The tiers that fits and advice may use.")));
    QToolButton* measuring =
        makeMenuButton(tr("Sensitivities"), "measureMenu", [this](QMenu& menu) { fillMeasureMenu(menu); });
    measuring->setToolTip(
        plainTooltip(tr("How far each tensor's error moves the output. Measuring them improves the predictions.")));

    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(4, 2, 8, 3);
    layout->setVerticalSpacing(2);
    auto* caption = new QHBoxLayout;
    caption->setContentsMargins(8, 0, 0, 0);
    caption->addWidget(m_basis, 1);
    caption->addWidget(m_run, 1);
    caption->addWidget(m_unpin);
    auto* buttons = new QHBoxLayout;
    buttons->setSpacing(6);
    buttons->addStretch();
    for (QToolButton* button : {tiers, measuring}) {
        setLook(button, Look::Compact);
        buttons->addWidget(button);
    }
    layout->addWidget(savable(makeTradeOffPlot(tradeOff), m_document), 0, 0);
    layout->addWidget(new AdviceList(tradeOff), 0, 1);
    layout->addLayout(caption, 1, 0);
    layout->addLayout(buttons, 1, 1);
    layout->setColumnStretch(0, 1);
    layout->setRowStretch(0, 1);

    connect(m_unpin, &QPushButton::clicked, this, &TradeOffPanel::unpinAll);
    connect(m_run, &RunStatus::runningChanged, measuring, &QWidget::setDisabled);
    connect(m_run, &RunStatus::runningChanged, m_basis, &QWidget::setHidden);
    connect(&tradeOff, &TradeOff::changed, this, &TradeOffPanel::showBasis);
    connect(&m_document, &Document::damageChanged, this, &TradeOffPanel::showBasis);
    showBasis();
}

void TradeOffPanel::fillTierMenu(QMenu& menu)
{
    const Model& model = m_document.model();
    const Tiers now = m_tradeOff->allowed().empty() ? mainstreamTiers(model) : m_tradeOff->allowed();
    addChoice(menu, tr("The mainstream ones"), m_tradeOff->allowed().empty(), [this] { m_tradeOff->setAllowed({}); });
    menu.addSeparator();
    for (const Tier* tier : model.tiers()) {
        QAction* action = addChoice(menu, qs(tier->name), std::ranges::count(now, tier) > 0, [this, now, tier] {
            Tiers tiers = now;
            if (std::erase(tiers, tier) == 0)
                tiers.push_back(tier);
            m_tradeOff->setAllowed(std::move(tiers));
        });
        action->setToolTip(plainTooltip(qs(tier->sentence)));
    }
}

void TradeOffPanel::fillMeasureMenu(QMenu& menu)
{
    menu.addAction(tr("Measure &quickly…"), this, [this] { measure(false); })
        ->setToolTip(plainTooltip(tr("Runs the model about once for every three tensors.")));
    menu.addAction(tr("Measure &thoroughly…"), this, [this] { measure(true); })
        ->setToolTip(plainTooltip(tr("Runs the model once for each tensor.")));
    menu.addSeparator();
    menu.addAction(tr("&Open a sensitivity file…"), this, &TradeOffPanel::openSensitivities);
    menu.addAction(tr("Use the &priors"), this, &TradeOffPanel::usePriors)
        ->setEnabled(m_document.damage().measured() != nullptr);
}

void TradeOffPanel::showBasis()
{
    const Plan& plan = m_document.plan();
    const std::vector<std::string> notes = m_document.damage().notes(plan.options);
    const auto pins = static_cast<uint64_t>(std::ranges::count(plan.tensors, true, &Assignment::pinned));
    const bool blamesPins = pins > 0 && !m_tradeOff->view().marks.empty() && !m_tradeOff->view().unpinned.empty();
    if (blamesPins)
        m_basis->setText(tr("The curve is raised by %1 that you chose by hand. The dashed one is without.")
                             .arg(qs(countOf(pins, "pinned tensor"))));
    else
        m_basis->setText(m_document.damage().measured()
                             ? joinedLines(notes).replace('\n', ' ')
                             : tr("○ preset   ● plan   □ measured   — least damage, as predicted from priors"));
    setTone(m_basis, blamesPins ? Tone::Failure : Tone::Muted);
    m_basis->setToolTip(plainTooltip(joinedLines(notes)));
    m_unpin->setVisible(blamesPins);
}

void TradeOffPanel::unpinAll()
{
    Plan plan = m_document.plan();
    for (Assignment& assignment : plan.tensors)
        assignment.pinned = false;
    const Goal goal = plan.goal && plan.goal->kind == m_tradeOff->kind()
        ? *plan.goal
        : m_tradeOff->goalAt(m_tradeOff->view().marks.back().point.bytes);
    m_document.edit(tr("Unpin all"), std::move(plan));
    m_tradeOff->fitTo(goal);
}

void TradeOffPanel::measure(bool isThorough)
{
    const Model& model = m_document.model();
    const auto folder =
        model.source().isSynthetic() ? pathOf(QDir::homePath()) : model.source().defaultOutputPath().parent_path();
    const QString path =
        askWhereToSave(*this,
                       {tr("Save the sensitivities"),
                        pathText(folder / model.source().defaultOutputPath().stem()) + ".sensitivity.json",
                        tr("Sensitivity files (*.json)")});
    if (path.isEmpty())
        return;
    const MeasureOptions options{isThorough, RunPreferences::remembered().baseline, m_document.plan().options,
                                 pathOf(path)};
    m_run->start(
        [model = m_document.sharedModel(), run = runChoiceOf(m_document), options](const Task& task) {
            return std::make_shared<const DamageModel>(*model, findSensitivities(model, run, options, task));
        },
        [this](DamageModelPtr damage) {
            m_document.setDamage(tr("Use the measured sensitivities"), std::move(damage));
        });
}

void TradeOffPanel::openSensitivities()
{
    const QString path = QFileDialog::getOpenFileName(
        this, tr("Open sensitivities"), pathText(m_document.model().source().defaultOutputPath().parent_path()),
        tr("Sensitivity files (*.json);;All files (*)"));
    if (path.isEmpty())
        return;
    m_run->start(
        [model = m_document.sharedModel(), path = pathOf(path)](const Task&) { return openDamageModel(*model, path); },
        [this](DamageModelPtr damage) { m_document.setDamage(tr("Use a sensitivity file"), std::move(damage)); });
}

void TradeOffPanel::usePriors()
{
    // The priors read the final norm from the file.
    m_run->start([model = m_document.sharedModel()](const Task&) { return openDamageModel(*model, {}); },
                 [this](DamageModelPtr damage) { m_document.setDamage(tr("Use the priors"), std::move(damage)); });
}

} // namespace tierscope::ui
