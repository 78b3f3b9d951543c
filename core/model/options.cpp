#include "model/options.h"

#include "base/text.h"

namespace tierscope {

std::string Option::flag() const
{
    std::string flag = "--" + std::string(key);
    std::ranges::replace(flag, '_', '-');
    return flag;
}

std::optional<size_t> Option::findChoice(std::string_view text) const
{
    const auto found = std::ranges::find(choices, lowerCase(trimmed(text)));
    return found == choices.end() ? std::nullopt : std::optional(static_cast<size_t>(found - choices.begin()));
}

Activations PlanOptions::activationsInForce() const
{
    if (activations != Activations::Automatic)
        return activations;
    return isForCpu() && compute == Compute::Fp32 ? Activations::EightBit : Activations::Float;
}

const Option& deviceOption()
{
    static const Option option{
        "runs_on",
        "Runs on",
        "Where the model will be run. A fit prices the rounding that this device adds, and an ONNX graph gets the "
        "kernels that are fast there.",
        {"any", "cpu", "gpu", "wasm", "webgpu"},
        {},
        [](const PlanOptions& options) { return static_cast<size_t>(options.device); },
        [](PlanOptions& options, size_t choice) { options.device = static_cast<Device>(choice); }};
    return option;
}

const Option& blockSizeOption()
{
    static const Option option = [] {
        std::vector<std::string> sizes(kBlockSizes.size());
        std::ranges::transform(kBlockSizes, sizes.begin(), [](size_t size) { return std::to_string(size); });
        return Option{"block_size",
                      "Block size",
                      "How many weights of ONNX q4 and q4z share a scale; 32 at first. Smaller blocks are more "
                      "accurate, and larger.",
                      sizes,
                      "weights",
                      [](const PlanOptions& options) {
                          return static_cast<size_t>(std::ranges::find(kBlockSizes, options.blockSize)
                                                     - kBlockSizes.begin());
                      },
                      [](PlanOptions& options, size_t choice) { options.blockSize = kBlockSizes.at(choice); }};
    }();
    return option;
}

const Option& computeOption()
{
    static const Option option{
        "compute",
        "Compute type",
        "The arithmetic of an ONNX graph, which a preset sets too. fp16 suits WebGPU, and also halves the tensors that "
        "the plan leaves alone.",
        {"fp32", "fp16"},
        {},
        [](const PlanOptions& options) { return static_cast<size_t>(options.compute); },
        [](PlanOptions& options, size_t choice) { options.compute = static_cast<Compute>(choice); }};
    return option;
}

const Option& activationsOption()
{
    static const Option option{
        "activations",
        "Activations",
        "What an ONNX graph's quantised layers multiply. int8 is the fastest on a CPU, and float the most faithful. "
        "static takes 8-bit scales from a calibration, for NPUs and TensorRT. packed saves memory without rounding "
        "them itself. auto goes by the device.",
        {"auto", "float", "int8", "static", "packed"},
        {},
        [](const PlanOptions& options) { return static_cast<size_t>(options.activations); },
        [](PlanOptions& options, size_t choice) { options.activations = static_cast<Activations>(choice); }};
    return option;
}

const Option& projectorOption()
{
    static const Option option{"projector",
                               "Projector",
                               "Whether a model that sees or hears gets its projector (mmproj), a second GGUF file. "
                               "With none, it takes only text.",
                               {"keep", "none"},
                               {},
                               [](const PlanOptions& options) { return options.keepsProjector ? size_t{0} : 1; },
                               [](PlanOptions& options, size_t choice) { options.keepsProjector = choice == 0; }};
    return option;
}

const Options& allOptions()
{
    static const Options options{&deviceOption(), &blockSizeOption(), &computeOption(), &activationsOption(),
                                 &projectorOption()};
    return options;
}

std::string identityOf(const PlanOptions& options)
{
    std::string identity = options.importance ? std::to_string(options.importance->fingerprint()) : "";
    for (const Option* option : allOptions())
        identity += ' ' + option->valueIn(options);
    return identity;
}

} // namespace tierscope
