#include "document/damage_scale.h"

#include "base/text.h"
#include "common/widgets.h"

namespace tierscope::ui {
namespace {

QString twoDigits(double value)
{
    return QString::number(value, 'f',
                           std::clamp(1 - static_cast<int>(std::floor(std::log10(std::max(value, 1e-9)))), 0, 4));
}

} // namespace

DamageScale DamageScale::of(const Model& model, const Plan& plan, const Plan& yardstick, const ModelFigures& figures,
                            const DamageModel& damage)
{
    DamageScale scale{damage.damageOf(model, plan, figures), 0, 0, qs(yardstick.preset)};
    double known = 0;
    uint64_t knownWeights = 0;
    for (size_t tensor = 0; tensor < yardstick.tensors.size(); ++tensor) {
        const double harm = damage.damageOf(model, tensor, yardstick, figures);
        scale.yardstick += harm;
        scale.perTensor += harm > 0 ? harm : 0;
        known += harm > 0 ? 1 : 0;
        knownWeights += harm > 0 ? model.tensors()[tensor].weights() : 0;
    }
    scale.perWeight = scale.perTensor / static_cast<double>(knownWeights);
    scale.perTensor /= known;
    return scale;
}

QString DamageScale::describe(double damage) const
{
    if (!(damage > 0))
        return std::isnan(damage) ? "…" : QObject::tr("none");
    return yardstick > 0 ? QObject::tr("%1× %2's").arg(twoDigits(damage / yardstick), yardstickName)
                         : qs(formatFigure(damage));
}

QString DamageScale::describeChange(double change) const
{
    if (!(plan > 0) || std::isnan(change))
        return describe(plan + change);
    const double share = change / plan;
    if (share >= 1)
        return "×" + twoDigits(1 + share);
    return std::abs(share) < 5e-5 ? "±0%" : (share < 0 ? "−" : "+") + twoDigits(100 * std::abs(share)) + '%';
}

QString describeByteChange(double bytes)
{
    return bytes == 0 ? QObject::tr("no change")
                      : (bytes > 0 ? "+" : "−") + qs(formatBytes(static_cast<uint64_t>(std::abs(bytes))));
}

} // namespace tierscope::ui
