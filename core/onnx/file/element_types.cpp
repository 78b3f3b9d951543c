#include "onnx/file/element_types.h"

#include "base/bytes.h"
#include "model/tensor.h"
#include "tiers/codecs/codecs.h"

namespace tierscope::onnx {
namespace {

struct ElementType {
    const char* name;
    uint64_t bits;
};

const ElementType* elementTypeOf(int type)
{
    static constexpr std::array<ElementType, 27> types{
        {{"undefined", 0},   {"fp32", 32},   {"uint8", 8},       {"int8", 8},         {"uint16", 16}, {"int16", 16},
         {"int32", 32},      {"int64", 64},  {"string", 0},      {"bool", 8},         {"fp16", 16},   {"fp64", 64},
         {"uint32", 32},     {"uint64", 64}, {"complex64", 64},  {"complex128", 128}, {"bf16", 16},   {"fp8e4m3fn", 8},
         {"fp8e4m3fnuz", 8}, {"fp8e5m2", 8}, {"fp8e5m2fnuz", 8}, {"uint4", 4},        {"int4", 4},    {"fp4e2m1", 4},
         {"fp8e8m0", 8},     {"uint2", 2},   {"int2", 2}}};
    return static_cast<size_t>(type) < types.size() ? &types[static_cast<size_t>(type)] : nullptr;
}

} // namespace

std::string elementTypeName(int type)
{
    const ElementType* known = elementTypeOf(type);
    return known ? known->name : "type " + std::to_string(type);
}

uint64_t elementBits(int type)
{
    const ElementType* known = elementTypeOf(type);
    return known ? known->bits : 0;
}

CodecPtr floatCodecOf(int type)
{
    static const std::map<int, CodecPtr> floats{{TensorProto::DOUBLE, codecs::f64()},
                                                {TensorProto::FLOAT, codecs::f32()},
                                                {TensorProto::FLOAT16, codecs::f16()},
                                                {TensorProto::BFLOAT16, codecs::bf16()}};
    const auto found = floats.find(type);
    return found == floats.end() ? nullptr : found->second;
}

std::optional<uint64_t> impliedSize(const TensorProto& tensor)
{
    const ElementType* type = elementTypeOf(tensor.data_type());
    const auto count = checkedProduct(std::vector<uint64_t>(tensor.dims().begin(), tensor.dims().end()));
    return type && type->bits > 0 && count ? std::optional(divideUp(*count * type->bits, 8)) : std::nullopt;
}

} // namespace tierscope::onnx
