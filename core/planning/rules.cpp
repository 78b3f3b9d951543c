#include "planning/rules.h"

#include "base/glob.h"
#include "base/stop_scope.h"
#include "base/text.h"

namespace tierscope {
namespace {

bool ruleMatches(const Rule& rule, const Tensor& tensor)
{
    if (!tensor.isWithinReachOf(rule.glob) && rule.role != Role::Projection)
        return false;
    if (rule.layers && (tensor.layer < rule.layers->first || tensor.layer > rule.layers->second))
        return false;
    return rule.role ? covers(*rule.role, tensor.role)
                     : globMatches(rule.glob, tensor.id) || globMatches(rule.glob, tensor.label);
}

} // namespace

std::vector<RuleCatch> catchesOf(const Model& model, const Plan& plan)
{
    std::vector<RuleCatch> catches(plan.rules.size());
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        throwIfStopped(StopScope::current());
        bool isTaken = false;
        for (size_t number = plan.rules.size(); number-- > 0 && tensor.isAdjustable();) {
            const Rule& rule = plan.rules[number];
            if (!ruleMatches(rule, tensor))
                continue;
            if (plan.tensors[index].pinned) {
                ++catches[number].pinned;
            } else if (isTaken) {
                ++catches[number].takenByLaterRule;
            } else if (!model.target().offer(index, *rule.tier, plan.options).isAvailable()) {
                catches[number].unable.push_back(index);
            } else {
                catches[number].tensors.push_back(index);
                isTaken = true;
            }
        }
    }
    return catches;
}

void applyRules(const Model& model, std::vector<Rule> rules, Plan& plan)
{
    Plan base = emptyPlan(model);
    base.options = plan.options;
    if (const auto preset = std::ranges::find(model.target().presets(), plan.preset, &Preset::name);
        preset != model.target().presets().end())
        applyPreset(model, *preset, base);
    for (const RuleCatch& earlier : catchesOf(model, plan)) {
        for (const size_t index : earlier.tensors)
            plan.tensors[index] = base.tensors[index];
    }
    plan.rules = std::move(rules);
    const std::vector<RuleCatch> catches = catchesOf(model, plan);
    for (size_t number = 0; number < catches.size(); ++number) {
        for (const size_t index : catches[number].tensors)
            plan.tensors[index].tier = plan.rules[number].tier;
    }
}

} // namespace tierscope
