#include "overview/tier_strip.h"

#include "base/text.h"
#include "common/widgets.h"

#include <QHBoxLayout>
#include <QMenu>
#include <QPushButton>
#include <QToolButton>

namespace tierscope::ui {

TierStrip::TierStrip(Document& document, const MatrixModel& matrix)
    : m_document(document)
    , m_matrix(matrix)
{
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(1);
    layout->addWidget(makeLabel(tr("View all at"), Tone::Heading));
    layout->addSpacing(5);
    Tiers tiers = document.model().tiers();
    tiers.insert(tiers.begin(), nullptr);
    for (const Tier* tier : tiers) {
        const QString name = tier ? qs(tier->name) : tr("The plan");
        auto* button = named(new QPushButton(name), tier ? ("view " + std::string(tier->name)).c_str() : "viewPlan",
                             tr("View at %1").arg(name));
        setLook(button, Look::Chip);
        button->setCheckable(true);
        // The map keeps the keys, so that Enter assigns what is in view.
        button->setFocusPolicy(Qt::TabFocus);
        connect(button, &QPushButton::clicked, this, [this, tier] { choose(tier); });
        layout->addWidget(button);
        m_buttons.push_back(button);
    }
    QToolButton* more = makeMenuButton(tr("More"), "viewOtherTier", [this](QMenu& menu) {
        for (const Tier* tier : m_document.model().tiers())
            addChoice(menu,
                      tr("%1\t%2 bits")
                          .arg(qs(tier->name), qs(formatBits(tier->nominalBits(m_document.plan().options.blockSize)))),
                      tier == m_document.viewedTier(), [this, tier] { choose(tier); });
    });
    setLook(more, Look::Flat);
    layout->addSpacing(5);
    layout->addWidget(more);
    QLabel* hint = makeCaption("overviewHint", tr("How to assign a tier"));
    setCaption(*hint, tr("Drag to select, Enter to assign"));
    hint->setFont(scaledFont(font(), 0.88));
    hint->setAlignment(Qt::AlignRight);
    layout->addSpacing(8);
    layout->addWidget(hint, 1);
    // However many tiers there are, they must not widen the window.
    setMinimumWidth(1);
    connect(&document, &Document::viewedTierChanged, this, &TierStrip::refresh);
    connect(&matrix, &MatrixModel::modelReset, this, &TierStrip::refresh);
    refresh();
}

void TierStrip::setIdle(bool isIdle)
{
    if (std::exchange(m_isIdle, isIdle) != isIdle)
        refresh();
}

void TierStrip::choose(const Tier* tier)
{
    m_document.viewTier(tier);
    emit clicked();
    refresh();
}

void TierStrip::refresh()
{
    constexpr ptrdiff_t mostShown = 11;
    const MatrixSettings& settings = m_matrix.settings();
    const Tiers& wanted = std::ssize(m_matrix.tiers()) <= mostShown ? m_matrix.tiers() : settings.columns;
    m_buttons.front()->setChecked(!m_document.viewedTier() && !m_isIdle);
    for (const Tier* tier : m_document.model().tiers()) {
        QPushButton& button = *m_buttons[1 + m_document.model().indexOf(*tier)];
        const QString key = settings.keyOf(tier);
        button.setChecked(tier == m_document.viewedTier() && !m_isIdle);
        button.setVisible(tier == m_document.viewedTier()
                          || std::ranges::find(wanted, tier) - wanted.begin()
                              < std::min(std::ssize(wanted), mostShown));
        button.setToolTip(plainTooltip(
            qs(tier->sentence) + (key.isEmpty() ? QString() : tr("\nPress %1 to assign it to the selection.").arg(key)),
            tr("%1, %2 bits")
                .arg(qs(tier->name), qs(formatBits(tier->nominalBits(m_document.plan().options.blockSize))))));
    }
}

} // namespace tierscope::ui
