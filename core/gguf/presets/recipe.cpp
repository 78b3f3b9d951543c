#include "gguf/presets/recipe.h"

#include "base/text.h"
#include "gguf/write/gguf_target.h"
#include "platform/console.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

bool isPlainInPattern(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
}

std::string whyInexpressible(const Tensor& tensor, const Tier& tier, const Plan& plan, size_t index)
{
    const Codec::TensorScale scale = tier.codec()->traits().tensorScale;
    if (!tensor.isAdjustable())
        return "llama-quantize never converts it";
    if (scale == Codec::TensorScale::Stored)
        return fmt::format("llama-quantize writes {} without its second scale, which loses small weights",
                           tier.name == "nvfp4" ? "NVFP4" : tier.name);
    if (scale == Codec::TensorScale::Folded)
        return "llama-quantize writes TQ1_0 by another rule than ternary's";
    const bool isExempt = tensor.name == "token_embd.weight" || tensor.name == "output.weight";
    if (tier.isGrid() && tier.name != "IQ3_S" && !isExempt && plan.options.importanceRow(index, 0).empty())
        return fmt::format("llama-quantize refuses {} without an importance matrix", tier.name);
    return {};
}

} // namespace

const std::string& rawNameOf(const Model& model, size_t index)
{
    return dynamic_cast<const GgufTarget&>(model.target()).rawName(index);
}

std::string exactPattern(std::string_view name)
{
    std::string pattern = "^";
    for (const char letter : name) {
        if (isPlainInPattern(letter))
            pattern += letter;
        else
            pattern += letter == '.' ? "\\." : fmt::format("\\x{:02x}", static_cast<uint8_t>(letter));
    }
    return pattern + '$';
}

Recipe recipeOf(const Model& model, const Plan& plan, const std::filesystem::path& recipeFile,
                const std::filesystem::path& output)
{
    Recipe recipe;
    bool requantises = false;
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        if (tensor.isInProjector)
            continue;
        const Tier* encoded = model.target().encodedTier(index, plan);
        if (const std::string why = encoded ? whyInexpressible(tensor, *encoded, plan, index) : ""; !why.empty())
            recipe.inexpressible.emplace_back(index, why);
        // Every tensor is named, since those left to the preset would follow its layer counters.
        if (const Tier* tier = encoded ? encoded : tensor.tier;
            tier && tensor.extents.rows > 1 && (tensor.isAdjustable() || !tensor.isDecodable()))
            recipe.text += fmt::format("{}={}\n", exactPattern(rawNameOf(model, index)),
                                       lowerCase(ggufFormat().tierOfType(tier->typeId)->name));
        requantises |= encoded && tensor.isQuantised();
    }
    const auto quoted = [](const std::filesystem::path& path) {
        return shellQuoted(path.string().starts_with('-') ? "./" + path.string() : path.string());
    };
    const Importance* importance = plan.options.importance.get();
    recipe.command = fmt::format(
        "llama-quantize {}{}--tensor-type-file {} {} {} Q8_0", requantises ? "--allow-requantize " : "",
        importance ? "--imatrix " + quoted(importance->file()->location()) + " " : "", quoted(recipeFile),
        quoted(model.source().isLoadable() ? model.source().mainFile() : model.source().defaultOutputPath()),
        quoted(output));
    recipe.notes.emplace_back(
        plan.options.isCalibrated()
            ? "llama-quantize takes a calibration as an importance matrix and rounds without feedback, so the types "
              "are the same and the model is less faithful."
            : "llama-quantize rounds with its own encoders, so the types are the same and the errors differ a little.");
    if (const Source& source = model.source(); source.converted())
        recipe.notes.push_back(fmt::format("llama-quantize reads only GGUF, so first convert the model to {}.",
                                           printable(source.defaultOutputPath().string())));
    if (model.target().traits().alignment != kUsualAlignment)
        recipe.notes.push_back(fmt::format(
            "The model has an alignment of {}, from which llama-quantize writes a file that cannot be loaded.",
            model.target().traits().alignment));
    return recipe;
}

} // namespace tierscope::gguf
