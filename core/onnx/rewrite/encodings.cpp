#include "onnx/rewrite/encodings.h"

#include "onnx/packed/byte_tables.h"

namespace tierscope::onnx {

Encoding encodingOf(const Tier& tier, const Weight& weight)
{
    if (tier.name == "q8") {
        // Per-axis scales came with operator set 13, and runtimes have tripped over a shared DequantizeLinear.
        const bool oneProduct =
            weight.count(Use::Kind::Product) == 1 && weight.count(Use::Kind::Lookup) + 1 == weight.uses.size();
        return weight.opset >= 13 && oneProduct ? Encoding::DequantisedBytes : Encoding::ScaledBytes;
    }
    static const std::map<std::string_view, Encoding> others{
        {"fp32", Encoding::Single}, {"fp16", Encoding::Half},       {"q4", Encoding::Nibbles},
        {"q4z", Encoding::Nibbles}, {"ternary", Encoding::Ternary}, {"nvfp4", Encoding::TwoLevelFp4}};
    return others.at(tier.name);
}

uint64_t extraBytes(Encoding encoding, const Tensor& tensor)
{
    return encoding == Encoding::DequantisedBytes || encoding == Encoding::StaticLayers ? tensor.extents.rows : 0;
}

uint64_t graphBytes(Encoding encoding, const Weight& weight)
{
    // A node with the names of its values, its attributes and its share of small constants.
    const uint64_t node = 70 + weight.name.size();
    const uint64_t decoder = hasNibbles(encoding) ? 9 : 3;
    const uint64_t whole = expandsAtLoad(encoding, weight) ? decoder + (weight.scatteredChannels ? 3 : 0) : 0;
    return node
        * (3 + whole + decoder * weight.count(Use::Kind::Lookup)
           + (isInteger(encoding) ? 5 * weight.uses.size() : 2 * weight.count(Use::Kind::Product)))
        + 4 * weight.name.size();
}

uint64_t nibbleTableBytes(Encoding encoding, const Weight& weight)
{
    const bool isNeeded =
        hasNibbles(encoding) && (expandsAtLoad(encoding, weight) || weight.count(Use::Kind::Lookup) > 0);
    return isNeeded ? byteTables().nibbles.values.size() * sizeof(float) : 0;
}

bool isNarrowed(const Weight& weight, const PlanOptions& options)
{
    return options.compute == Compute::Fp16 && weight.elementType == TensorProto::FLOAT && weight.range.fitsHalf();
}

bool expandsAtLoad(Encoding encoding, const Weight& weight)
{
    const bool packedProducts = encoding == Encoding::DequantisedBytes
        || (encoding == Encoding::Nibbles
            && (weight.elementType == TensorProto::FLOAT || weight.elementType == TensorProto::FLOAT16));
    return !isInteger(encoding)
        && weight.count(Use::Kind::Lookup) + (packedProducts ? weight.count(Use::Kind::Product) : 0)
        < weight.uses.size();
}

} // namespace tierscope::onnx
