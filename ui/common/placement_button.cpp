#include "common/placement_button.h"

#include "common/widgets.h"

#include <QActionGroup>
#include <QMenu>

namespace tierscope::ui {
namespace {

QString tokensText(uint64_t tokens)
{
    return QObject::tr("%1 tokens").arg(QLocale(QLocale::English).toString(static_cast<qulonglong>(tokens)));
}

} // namespace

PlacementButton::PlacementButton(const Model& model, const char* name)
    : m_model(model)
{
    named(this, name, tr("Context length, KV cache and experts"));
    setToolTip(plainTooltip(tr("How the model is loaded onto a GPU: the length of the context, the type of "
                               "its KV cache, and where any experts are kept.")));
    giveMenu(*this, [this](QMenu& menu) { fill(menu); });
    setPlacement({});
}

void PlacementButton::setPlacement(const Placement& placement)
{
    m_placement = placement;
    QString words = tokensText(placement.contextTokens);
    if (placement.cacheType != CacheType::Half)
        words += ", " + qs(placement.cacheTypeName());
    setText(words + (placement.expertsOnCpu ? tr(", CPU experts ▾") : " ▾"));
}

void PlacementButton::fill(QMenu& menu)
{
    const auto offer = [&]<typename Value>(const QString& text, Value Placement::* field, Value value,
                                           QActionGroup* group) {
        Placement changed = m_placement;
        changed.*field = value;
        const auto choose = [this, changed] {
            setPlacement(changed);
            emit chosen();
        };
        QAction* action =
            addChoice(menu, text, group ? changed == m_placement : m_placement.expertsOnCpu, choose, group);
        const std::string why = m_model.target().whyUnplaceable(changed);
        action->setEnabled(why.empty());
        action->setToolTip(why.empty() ? QString() : plainTooltip(capitalised(qs(why)) + "."));
    };
    auto* lengths = new QActionGroup(&menu);
    for (uint64_t tokens = 2048; tokens <= 131072; tokens *= 2)
        offer(tokensText(tokens), &Placement::contextTokens, tokens, lengths);
    menu.addSeparator();
    auto* types = new QActionGroup(&menu);
    offer(tr("16-bit KV cache (f16)"), &Placement::cacheType, CacheType::Half, types);
    offer(tr("8-bit KV cache (q8_0)"), &Placement::cacheType, CacheType::EightBit, types);
    offer(tr("4-bit KV cache (q4_0)"), &Placement::cacheType, CacheType::FourBit, types);
    if (std::ranges::any_of(m_model.tensors(), isRouted, &Tensor::role)) {
        menu.addSeparator();
        offer(tr("Experts on the CPU"), &Placement::expertsOnCpu, !m_placement.expertsOnCpu, nullptr);
    }
}

} // namespace tierscope::ui
