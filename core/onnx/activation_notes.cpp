#include "onnx/activation_notes.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

std::string noteOnOverflow(const OnnxSource& source, const PlanOptions& options)
{
    if (!options.hasRanges())
        return "fp16 arithmetic can overflow on WebGPU, and a run on the CPU does not show it: calibrate, so that the "
               "nodes at risk stay in fp32.";
    std::vector<std::string> names;
    for (const GraphFile& graph : source.graphs())
        append(names, graph.seenBeyondHalf(options));
    return names.empty()
        ? "No value came near to overflowing fp16 in the calibration."
        : fmt::format(
              "In the calibration {} came near to overflowing fp16, so the nodes that give or read {} stay in fp32.",
              listOf(names), names.size() == 1 ? "it" : "them");
}

/// How the layers of the quantised weights will run.
struct LayerCounts {
    size_t integer = 0;
    size_t fused = 0;
    size_t floatKernels = 0;
    size_t floatProducts = 0;
    size_t expandedNibbles = 0;
    bool hasMicrosoftNode = false;
    std::vector<std::string> spared;

    void add(const GraphFile& graph, size_t index, const Tensor& tensor, Encoding encoding, const PlanOptions& options)
    {
        integer += isInteger(encoding) ? 1 : 0;
        fused += encoding == Encoding::DequantisedBytes ? 1 : 0;
        hasMicrosoftNode |= encoding == Encoding::StaticLayers && graph.weight(index).opset < 13;
        expandedNibbles += encoding == Encoding::ExpandedNibbles ? graph.weight(index).count(Use::Kind::Product) : 0;
        if (encoding != Encoding::DequantisedBytes && encoding != Encoding::ScaledBytes)
            return;
        floatProducts += graph.weight(index).count(Use::Kind::Product);
        floatKernels += graph.weight(index).count(Use::Kind::Convolution) > 0 ? 1 : 0;
        if (graph.isSparedRounding(index, options))
            spared.push_back(tensor.label.empty() ? tensor.id : tensor.label);
    }
};

} // namespace

std::vector<std::string> notesOnActivations(const OnnxSource& source, const Tiers& encoded, const PlanOptions& options)
{
    LayerCounts layers;
    for (size_t index = 0; index < encoded.size(); ++index) {
        if (const GraphFile& graph = source.graphOf(index); encoded[index])
            layers.add(graph, index, source.tensors()[index], graph.encodingOf(index, *encoded[index], options),
                       options);
    }
    std::vector<std::string> notes;
    if (options.compute == Compute::Fp16 && std::ranges::count(encoded, nullptr) < std::ssize(encoded))
        notes.push_back(noteOnOverflow(source, options));
    if (options.activations == Activations::Packed && layers.fused > 0)
        notes.push_back(fmt::format("With its default options, ONNX Runtime on a CPU may round the activations of {} "
                                    "at q8 to 8 bits too, in a kernel that is slower than fp32 on AVX2, and which the "
                                    "figures here leave out. Setting the activations to float prevents it, as "
                                    "the session option session.qdq_matmulnbits_accuracy_level=1 does.",
                                    countOf(layers.fused, "product")));
    if (options.activations == Activations::Automatic && options.device == Device::Any && layers.floatProducts > 0)
        notes.push_back(fmt::format("With no device named, q8 runs as floats in {}, at the original's speed and in its "
                                    "memory. For a CPU it gets integer kernels, which are faster.",
                                    countOf(layers.floatProducts, "product")));
    if (layers.expandedNibbles > 0)
        notes.push_back(
            fmt::format("4-bit weights expand at load in {}, to run at the original's speed on a CPU. For a "
                        "GPU, or with packed activations, they stay packed.",
                        countOf(layers.expandedNibbles, "product")));
    if (layers.integer > 0)
        notes.push_back(fmt::format("The activations of {} are rounded to 8 bits, which the figures for weights leave "
                                    "out: score the model to see it.",
                                    countOf(layers.integer, "layer")));
    if (options.activations == Activations::Static && !options.hasRanges())
        notes.emplace_back(
            "Static activations take their scales from a calibration, so until there is one they stay floats.");
    if (!layers.spared.empty() && options.hasRanges())
        notes.push_back(fmt::format("A few inputs dwarf the rest in {}, so {}.", listOf(layers.spared),
                                    layers.fused > 0 ? "those keep floats, which the runtime may round block by block"
                                                     : "those keep floats"));
    if (options.activationsInForce() == Activations::EightBit && !options.hasRanges()
        && layers.floatKernels + layers.spared.size() > 0)
        notes.push_back(fmt::format("With a calibration, {} more could have the fastest integer kernels.",
                                    countOf(layers.floatKernels + layers.spared.size(), "layer")));
    if (options.activations == Activations::Static && layers.hasMicrosoftNode)
        notes.emplace_back("Below operator set 13 the weights need ONNX Runtime's own DequantizeLinear, which other "
                           "runtimes may lack.");
    return notes;
}

} // namespace tierscope::onnx
