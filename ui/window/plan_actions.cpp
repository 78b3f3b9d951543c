#include "window/plan_actions.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"

#include <QMenu>

namespace tierscope::ui {
namespace {

/// The next tier up or down that is worth choosing: no other has less error without being larger.
/// Sizes alone decide until the figures are in.
const Tier* neighbourTier(const Document& document, size_t tensor, bool larger)
{
    struct Option {
        const Tier* tier;
        uint64_t bytes;
        double mse;
    };
    std::vector<Option> options;
    for (const Tier* tier : document.model().tiers()) {
        const Cell* cell = document.cell(tensor, *tier);
        const Offer offer =
            cell ? cell->offer : document.model().target().offer(tensor, *tier, document.plan().options);
        if (offer.isAvailable())
            options.push_back({tier, offer.bytes, cell && cell->measurement ? cell->measurement->mse : NAN});
    }
    std::ranges::stable_sort(options, {}, [](const Option& option) {
        return std::pair(option.bytes, std::isnan(option.mse) ? INFINITY : option.mse);
    });
    const uint64_t now = document.outcome(tensor).bytes;
    const Tier* below = nullptr;
    double least = INFINITY;
    for (const Option& option : options) {
        if (option.mse >= least)
            continue;
        least = std::fmin(least, option.mse);
        if (option.bytes > now)
            return larger ? option.tier : below;
        below = option.bytes < now ? option.tier : below;
    }
    return larger ? nullptr : below;
}

void stepSelection(Document& document, bool larger)
{
    Plan plan = document.plan();
    for (const size_t tensor : document.selection()) {
        if (const Tier* tier = neighbourTier(document, tensor, larger))
            plan.tensors[tensor] = {tier, true};
    }
    document.edit(larger ? QObject::tr("Step up a tier") : QObject::tr("Step down a tier"), std::move(plan));
}

void togglePins(Document& document)
{
    Plan plan = document.plan();
    const bool pin =
        !std::ranges::all_of(document.selection(), [&](size_t tensor) { return plan.tensors[tensor].pinned; });
    for (const size_t tensor : document.selection())
        plan.tensors[tensor].pinned = pin;
    document.edit(
        (pin ? QObject::tr("Pin %1") : QObject::tr("Unpin %1")).arg(qs(countOf(document.selection().size(), "tensor"))),
        std::move(plan));
}

void fillTierChoices(QMenu& menu, Document& document)
{
    menu.clear();
    const Model& model = document.model();
    for (const Tier* tier : model.tiers()) {
        const bool anyCan = std::ranges::any_of(document.selection(), [&](size_t tensor) {
            const Cell* cell = document.cell(tensor, *tier);
            return !cell || cell->offer.isAvailable();
        });
        const QString text =
            QObject::tr("%1\t%2 bits")
                .arg(qs(tier->name), qs(formatBits(tier->nominalBits(document.plan().options.blockSize))));
        menu.addAction(swatch(colourOf(tier)), text, &document,
                       [&document, tier] { document.assign(document.selection(), tier); })
            ->setEnabled(anyCan);
    }
}

} // namespace

void addSelectionActions(QMenu& menu, Document& document, QObject* owner)
{
    auto* tiers = new QMenu(QObject::tr("Set &tier"));
    QObject::connect(owner, &QObject::destroyed, tiers, &QObject::deleteLater);
    QObject::connect(tiers, &QMenu::aboutToShow, &document, [tiers, &document] { fillTierChoices(*tiers, document); });
    QList<QAction*> actions{tiers->menuAction()};
    const auto add = [&](const QString& text, const QList<QKeySequence>& keys, const std::function<void()>& act) {
        actions.append(new QAction(text, owner));
        actions.back()->setShortcuts(keys);
        QObject::connect(actions.back(), &QAction::triggered, &document, act);
    };
    add(QObject::tr("Step &up a tier"), {Qt::Key_Plus, Qt::Key_Equal}, [&document] { stepSelection(document, true); });
    add(QObject::tr("Step &down a tier"), {Qt::Key_Minus}, [&document] { stepSelection(document, false); });
    add(QObject::tr("&Leave alone"), {kIsMac ? Qt::Key_Backspace : Qt::Key_Delete, Qt::Key_0},
        [&document] { document.assign(document.selection(), nullptr); });
    add(QObject::tr("&Pin or unpin"), {Qt::Key_P}, [&document] { togglePins(document); });
    menu.addActions(actions);
    const auto enable = [actions, &document] {
        for (QAction* action : actions)
            action->setEnabled(!document.selection().empty());
    };
    QObject::connect(&document, &Document::selectionChanged, owner, enable);
    enable();
}

QComboBox* makePresetChoice(Document& document)
{
    auto* choice = named(new Choice({QObject::tr("Source")}), "preset", QObject::tr("Preset"));
    choice->setItemData(0, plainTooltip(QObject::tr("Every tensor as the source has it.")), Qt::ToolTipRole);
    choice->setPlaceholderText(QObject::tr("Mixed"));
    for (const Preset& preset : document.model().target().presets()) {
        choice->addItem(qs(preset.name));
        choice->setItemData(choice->count() - 1, plainTooltip(qs(preset.sentence)), Qt::ToolTipRole);
    }
    QObject::connect(choice, &QComboBox::activated, &document, [&document](int index) {
        document.applyPreset(index == 0 ? nullptr
                                        : &document.model().target().presets()[static_cast<size_t>(index - 1)]);
    });
    QObject::connect(&document, &Document::previewChanged, choice, [choice, &document] {
        const Preview& preview = *document.preview();
        const bool isSource = preview.namesSource() && document.plan().preset.empty();
        choice->setCurrentIndex(isSource ? 0 : choice->findText(preview.preset ? qs(preview.preset->name) : QString()));
    });
    return choice;
}

} // namespace tierscope::ui
