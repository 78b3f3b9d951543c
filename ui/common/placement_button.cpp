#include "common/placement_button.h"

#include "base/text.h"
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
    if (placement.cpuExperts > 0)
        words +=
            placement.cpuExperts < kAllLayers ? tr(", CPU experts: %1").arg(placement.cpuExperts) : tr(", CPU experts");
    setText(words + " ▾");
}

void PlacementButton::fill(QMenu& menu)
{
    for (const Gpu& gpu : m_gpus)
        menu.addAction(tr("Fill %1: %2, %3 free")
                           .arg(qs(gpu.name), qs(gpu.description), qs(formatBytes(gpu.free)))
                           .replace('&', "&&"),
                       this, [this, free = gpu.free] { emit gpuChosen(free); });
    QActionGroup* group = nullptr;
    const auto startGroup = [&] {
        menu.addSeparator();
        group = new QActionGroup(&menu);
    };
    const auto offer = [&](const QString& text, const std::function<void(Placement&)>& change) {
        Placement changed = m_placement;
        change(changed);
        const auto choose = [this, changed] {
            setPlacement(changed);
            emit chosen();
        };
        QAction* action = addChoice(menu, text, changed == m_placement, choose, group);
        const std::string why = m_model.target().whyUnplaceable(changed);
        action->setEnabled(why.empty());
        action->setToolTip(why.empty() ? QString() : plainTooltip(capitalised(qs(why)) + "."));
    };
    startGroup();
    for (uint64_t tokens = 2048; tokens <= 131072; tokens *= 2)
        offer(tokensText(tokens), [tokens](Placement& placement) { placement.contextTokens = tokens; });
    startGroup();
    offer(tr("16-bit KV cache (f16)"), [](Placement& placement) { placement.cacheType = CacheType::Half; });
    offer(tr("8-bit KV cache (q8_0)"), [](Placement& placement) { placement.cacheType = CacheType::EightBit; });
    offer(tr("4-bit KV cache (q4_0)"), [](Placement& placement) { placement.cacheType = CacheType::FourBit; });
    if (std::ranges::any_of(m_model.tensors(), isRouted, &Tensor::role)) {
        startGroup();
        offer(tr("Experts where a fit puts them"), [](Placement& placement) { placement.fitSetsExperts = true; });
        for (const int layers : {0, kAllLayers})
            offer(layers > 0 ? tr("Experts on the CPU") : tr("Experts on the GPU"), [layers](Placement& placement) {
                placement.cpuExperts = layers;
                placement.fitSetsExperts = false;
            });
    }
    startGroup();
    offer(tr("Leave headroom for the driver"), [](Placement& placement) { placement.fitSetsHeadroom = true; });
    offer(tr("Leave no headroom"), [](Placement& placement) {
        placement.headroom = 0;
        placement.fitSetsHeadroom = false;
    });
}

} // namespace tierscope::ui
