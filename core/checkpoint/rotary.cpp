#include "checkpoint/rotary.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

namespace tierscope::checkpoint {

void describeRotaryScaling(const Config& config, gguf::Container& file)
{
    const std::string kind = config.rotaryScaling();
    const bool isLong = kind == "longrope" || kind == "su";
    const bool isPhi = file.architecture() == "phi3";
    const bool takesFactors = file.architecture() == "llama" || file.architecture().starts_with("granite");
    // Dynamic scaling changes nothing within the context that the model was trained for.
    if (kind == "default" || kind == "dynamic" || (kind == "llama3" && takesFactors) || (isLong && isPhi))
        return;
    if ((kind != "linear" && kind != "yarn") || isPhi)
        config.fail(fmt::format(R"(Tierscope does not know the rotary scaling "{}" for this family)", kind));
    file.addText(file.ownKey("rope.scaling.type"), kind);
    file.addFloat(file.ownKey("rope.scaling.factor"), static_cast<float>(config.number("factor")));
    if (kind == "linear")
        return;
    file.addInteger(file.ownKey("rope.scaling.original_context_length"),
                    config.count({"original_max_position_embeddings", "max_position_embeddings"}));
    for (const auto& [key, names] : {std::pair<const char*, Names>("ext_factor", "extrapolation_factor"),
                                     {"attn_factor", {"attention_factor", "attn_factor"}},
                                     {"beta_fast", "beta_fast"},
                                     {"beta_slow", "beta_slow"}}) {
        if (config.has(names))
            file.addFloat(file.ownKey("rope.scaling.yarn_") + key, static_cast<float>(config.number(names)));
    }
    if (config.has("truncate"))
        file.addBool(file.ownKey("rope.scaling.yarn_truncate"), config.flag("truncate"));
}

uint32_t rotatedDimensions(const Config& config)
{
    const Names share = {"partial_rotary_factor", "rotary_pct"};
    return static_cast<uint32_t>(std::clamp(config.has(share) ? config.number(share) : 1, 0.0, 1.0)
                                 * config.headSize());
}

Array llama3Factors(const Config& config)
{
    constexpr uint32_t largestHead = 65536;
    const auto setting = [&](std::string_view name) { return static_cast<float>(config.number({name})); };
    const float context = setting("original_max_position_embeddings");
    const float most = setting("factor");
    const float low = setting("low_freq_factor");
    const float high = setting("high_freq_factor");
    const uint32_t head = std::min(config.headSize(), largestHead);
    std::vector<float> factors;
    for (uint32_t dimension = 0; dimension < head; dimension += 2) {
        // Rounded at each step as PyTorch rounds, which divides by multiplying with an inverse.
        const float frequency =
            1 / std::pow(setting("rope_theta"), static_cast<float>(dimension) / static_cast<float>(head));
        const float wavelength = 1 / frequency * static_cast<float>(2 * std::numbers::pi);
        const float kept = (1 / wavelength * context - low) / (high - low);
        factors.push_back(wavelength < context / high      ? 1
                              : wavelength > context / low ? most
                                                           : 1 / ((1 - kept) / most + kept));
    }
    return arrayOf(factors);
}

void addLongRotaryFactors(const Config& config, uint32_t dimensions, gguf::Container& file, Arrays& tensors)
{
    for (const std::string length : {"long", "short"}) {
        const std::vector<float> factors = config.numbers({length + "_factor"});
        if (factors.size() != dimensions / 2)
            config.fail(fmt::format(R"("{}_factor" has {} numbers, and a head needs {})", length, factors.size(),
                                    dimensions / 2));
        tensors[fmt::format("rope_factors_{}.weight", length)] = arrayOf(factors);
    }
    const double trained = config.count("original_max_position_embeddings");
    const double stretch = std::max(config.count("max_position_embeddings") / trained, 1.0);
    file.addFloat(file.ownKey("rope.scaling.attn_factor"),
                  static_cast<float>(std::sqrt(1 + std::log(stretch) / std::log(trained))));
}

} // namespace tierscope::checkpoint
