#include "checkpoint/rotary.h"

#include "base/text.h"

#include <cmath>
#include <fmt/format.h>
#include <numbers>

namespace tierscope::checkpoint {
namespace {

constexpr uint64_t kLargestHead = 65536;

/// What Llama 3 divides each frequency by.
Array llama3Factors(const Config& rotary, uint64_t headSize)
{
    const float context = rotary.real("original_max_position_embeddings");
    const float most = rotary.real("factor");
    const float low = rotary.real("low_freq_factor");
    const float high = rotary.real("high_freq_factor");
    const uint64_t head = std::min(headSize, kLargestHead);
    std::vector<float> factors;
    for (uint32_t dimension = 0; dimension < head; dimension += 2) {
        // Rounded at each step as PyTorch rounds, which divides by multiplying with an inverse.
        const float frequency =
            1 / std::pow(rotary.real("rope_theta"), static_cast<float>(dimension) / static_cast<float>(head));
        const float wavelength = 1 / frequency * static_cast<float>(2 * std::numbers::pi);
        const float kept = (1 / wavelength * context - low) / (high - low);
        factors.push_back(wavelength < context / high      ? 1
                              : wavelength > context / low ? most
                                                           : 1 / ((1 - kept) / most + kept));
    }
    return arrayOf(factors);
}

/// How many times its trained length the context is.
double stretchOf(const TextModel& model)
{
    const auto trained = static_cast<double>(model.rotary.size("original_max_position_embeddings").value);
    return model.rotary.has("factor") ? model.rotary.number("factor")
                                      : model.config.count("max_position_embeddings") / trained;
}

/// LongRoPE has factors for a short context and a long one.
void describeLongFactors(const TextModel& model)
{
    const Config& rotary = model.rotary;
    for (const std::string length : {"long", "short"}) {
        const std::vector<float> factors = rotary.numbers({length + "_factor"});
        if (factors.size() != rotatedDimensions(model) / 2)
            rotary.fail(fmt::format(R"("{}_factor" has {} numbers, and a head needs {})", length, factors.size(),
                                    rotatedDimensions(model) / 2));
        model.root.put(fmt::format("rope_factors_{}.weight", length), arrayOf(factors));
    }
    const double usual = std::sqrt(
        1 + std::log(std::max(stretchOf(model), 1.0)) / std::log(rotary.count("original_max_position_embeddings")));
    model.file.setNumber("rope.scaling.attn_factor",
                         rotary.has("attention_factor") ? rotary.number("attention_factor") : usual);
}

void describeYarn(const TextModel& model)
{
    const Config& rotary = model.rotary;
    ConvertedFile& file = model.file;
    const bool isMistral3 = file.keys.architecture() == "mistral3";
    const double stretch = stretchOf(model);
    file.setText("rope.scaling.type", "yarn");
    file.setNumber("rope.scaling.factor", stretch);
    file.setCount("rope.scaling.original_context_length", rotary.count("original_max_position_embeddings"));
    const auto setting = [&](const char* key) { return rotary.has(key) ? rotary.number(key) : 0; };
    for (const auto& [key, usual] : {std::pair("beta_fast", 32), {"beta_slow", 1}}) {
        if (setting(key) == 0)
            continue;
        if (setting(key) != usual && !isMistral3)
            rotary.refuse(key, fmt::format("only {}", usual));
        file.setNumber(std::string("rope.scaling.yarn_") + key, setting(key));
    }
    if (rotary.has("truncate"))
        file.setFlag("rope.scaling.yarn_truncate", rotary.flag("truncate"));

    // Queries and keys are multiplied by a gain. llama.cpp works one out, and multiplies that by attn_factor.
    const auto gainAt = [&](double slope) { return 1 + 0.1 * slope * std::log(std::max(stretch, 1.0)); };
    const bool hasSlopes = setting("mscale") != 0 && setting("mscale_all_dim") != 0;
    double wanted = hasSlopes ? gainAt(setting("mscale")) / gainAt(setting("mscale_all_dim")) : gainAt(1);
    wanted = rotary.has("attention_factor") ? rotary.number("attention_factor") : wanted;
    double assumed = gainAt(1);
    if (isMistral3 && hasSlopes) {
        file.setNumber("rope.scaling.yarn_log_multiplier", setting("mscale_all_dim"));
        assumed /= gainAt(setting("mscale_all_dim"));
    }
    if (wanted != assumed)
        file.setNumber("rope.scaling.attn_factor", wanted / assumed);
}

} // namespace

std::string scalingOf(const Config& rotary)
{
    const nlohmann::json& type = rotary.firstOf({"rope_type", "type"});
    return type.is_string() ? lowerCase(type.get<std::string>()) : "default";
}

void describeRotary(const TextModel& model)
{
    const std::string kind = scalingOf(model.rotary);
    const std::string& architecture = model.file.keys.architecture();
    const bool isPhi = architecture == "phi3";
    const bool takesFactors =
        architecture == "llama" || architecture == "mistral3" || architecture.starts_with("granite");
    model.file.setNumber("rope.freq_base", model.rotary.number("rope_theta"));
    // Dynamic scaling changes nothing within the context that the model was trained for.
    if (kind == "default" || kind == "dynamic" || (kind == "proportional" && architecture == "gemma4"))
        return;
    if (kind == "llama3" && takesFactors) {
        model.root.put("rope_freqs.weight", llama3Factors(model.rotary, model.head.value));
    } else if ((kind == "longrope" || kind == "su") && isPhi) {
        describeLongFactors(model);
    } else if (kind == "yarn" && !isPhi) {
        describeYarn(model);
    } else if (kind == "linear" && !isPhi) {
        model.file.setText("rope.scaling.type", kind);
        model.file.setNumber("rope.scaling.factor", model.rotary.number("factor"));
    } else {
        model.config.fail(fmt::format(R"(llama.cpp does not have the rotary scaling "{}" for this family)", kind));
    }
}

uint32_t rotatedDimensions(const TextModel& model)
{
    const double share = model.rotary.has("partial_rotary_factor") ? model.rotary.number("partial_rotary_factor") : 1;
    return static_cast<uint32_t>(std::clamp(share, 0.0, 1.0)
                                 * static_cast<double>(std::min(model.head.value, kLargestHead)));
}

void describeSections(const TextModel& model, std::vector<int32_t> usual)
{
    if (model.rotary.has("mrope_section")) {
        usual.clear();
        for (const float length : model.rotary.numbers("mrope_section"))
            usual.push_back(static_cast<int32_t>(length));
    }
    usual.resize(4);
    model.file.keys.addIntegers(model.file.keys.ownKey("rope.dimension_sections"), usual);
}

} // namespace tierscope::checkpoint
