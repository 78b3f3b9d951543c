#include "model/target.h"

namespace tierscope {

Target::Target(const Source& source, Traits traits)
    : m_tensors(source.tensors())
    , m_traits(std::move(traits))
{
}

const Tier* Target::encodedTier(size_t tensor, const Plan& plan) const
{
    const Tier* tier = plan.tensors[tensor].tier;
    return tier == tensors()[tensor].tier ? nullptr : tier;
}

} // namespace tierscope
