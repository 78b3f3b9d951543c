#include "planning/usual_tiers.h"

#include "planning/mix.h"
#include <cmath>

namespace tierscope {

namespace {

/// A few hundred settle a share. The stride is prime, so that it does not fall in step with the layers.
std::vector<size_t> someAdjustable(const Model& model)
{
    std::vector<size_t> all;
    for (const Tensor& tensor : model.tensors()) {
        if (tensor.isAdjustable())
            all.push_back(model.indexOf(tensor));
    }
    std::vector<size_t> some(std::min<size_t>(all.size(), 256));
    for (size_t at = 0; at < some.size(); ++at)
        some[at] = all[at * 1'000'003 % all.size()];
    return some;
}

} // namespace

Tiers usualTiers(const Model& model)
{
    const std::vector<size_t> tensors = someAdjustable(model);
    std::vector<std::pair<size_t, size_t>> ableAndCopied;
    bool lacksSome = false;
    for (const Tier* tier : model.tiers()) {
        auto& [able, copied] = ableAndCopied.emplace_back();
        for (const size_t tensor : tensors) {
            const Offer offer = model.target().offer(tensor, *tier, {});
            able += offer.isAvailable() || offer.codec ? 1 : 0;
            copied += offer.copies ? 1 : 0;
        }
        lacksSome |= tier->shown == Tier::Shown::Always && 2 * able < tensors.size();
    }
    Tiers tiers;
    for (const Tier* tier : model.tiers()) {
        const auto [able, copied] = ableAndCopied[model.indexOf(*tier)];
        const bool standsIn = lacksSome && tier->kind == Tier::Kind::Mainstream && tier->nominalBits() < 16;
        if ((tier->shown == Tier::Shown::Always || standsIn) && 2 * able >= tensors.size()
            && (copied < tensors.size() || tensors.empty()))
            tiers.push_back(tier);
    }
    return tiers;
}

const Tier& fourBitTier(const Model& model)
{
    const Tier* base = presetNamed(model, model.target().traits().defaultPreset).base;
    const Tiers usual = usualTiers(model);
    if (usual.empty() || std::ranges::count(usual, base) > 0)
        return *base;
    return **std::ranges::min_element(
        usual, {}, [&](const Tier* tier) { return std::abs(tier->nominalBits() - base->nominalBits()); });
}

const Tier& ternaryTier(const Model& model)
{
    return **std::ranges::find(model.tiers(), true, &Tier::showsSparsity);
}

} // namespace tierscope
