#include "planning/score_record.h"

#include "base/hash.h"

#include <fmt/format.h>

namespace tierscope {

std::string mixKeyOf(const Model& model, const Plan& plan)
{
    std::string tiers;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const Tier* tier = model.target().encodedTier(index, plan);
        tiers.append(tier ? tier->name : "").push_back(' ');
    }
    return fmt::format("{:016x}", hashText(tiers + identityOf(plan.options), 0));
}

std::string fingerprintOf(const Model& model)
{
    uint64_t hash = 0;
    for (const Tensor& tensor : model.tensors()) {
        if (tensor.isInProjector)
            continue;
        const std::vector<float> sample =
            tensor.isAdjustable() && tensor.isDecodable() ? weightSample(tensor) : std::vector<float>();
        hash = hashBytes(sample.data(), sample.size() * sizeof(float), hashText(tensor.id, hash));
    }
    return fmt::format("{:016x}", hash);
}

std::string modelKeyOf(const Model& model)
{
    return model.source().isRemote() ? model.source().path().string() : fingerprintOf(model);
}

} // namespace tierscope
