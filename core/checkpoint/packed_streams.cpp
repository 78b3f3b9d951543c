//   bitsandbytes  weight: two codes a byte, the high one first, over the whole matrix; value = quant_map[code] x absmax
//                 for each block. Nested, absmax = nested_quant_map[byte] x nested_absmax + nested_offset
//   MLX           weight U32 [.., in x bits / 32], lowest bits first; value = code x scales + biases for each group
//   MXFP4         blocks U8 [.., groups, 16], with weights 2i and 2i + 1 in byte i; scales U8 [.., groups]. ggml has
//                 the scale first, and weights i and i + 16 in byte i
#include "checkpoint/packed_streams.h"

#include "base/bytes.h"
#include "checkpoint/folder.h"

#include <re2/re2.h>

namespace tierscope::checkpoint {
namespace {

const Array* partIn(const Arrays& arrays, const std::string& name)
{
    const auto found = arrays.find(name);
    return found == arrays.end() ? nullptr : &found->second;
}

std::vector<uint8_t> bytesIn(const Array& array, uint64_t first, size_t count, Access access)
{
    std::vector<uint8_t> bytes(count);
    array.bytes.read(first, count, bytes.data(), access);
    return bytes;
}

uint64_t wholeNumberIn(const nlohmann::json& value)
{
    return value.is_number_unsigned() && value <= INT32_MAX ? value.get<uint64_t>() : 0;
}

bool isList(const Array* array, uint64_t items)
{
    return array && array->isPlainFloats() && array->shape == Shape{items};
}

/// The scales of bitsandbytes' blocks, where they are quantised in their turn.
std::optional<Array> nestedScales(const Arrays& arrays, const std::string& name, const nlohmann::json& state)
{
    const Array& codes = arrays.at(name + ".absmax");
    const Array* table = partIn(arrays, name + ".nested_quant_map");
    const Array* scales = partIn(arrays, name + ".nested_absmax");
    const uint64_t block = wholeNumberIn(memberOf(state, "nested_blocksize"));
    const nlohmann::json& offset = memberOf(state, "nested_offset");
    if (block == 0 || !offset.is_number() || !isList(table, 256) || !isList(scales, divideUp(codes.items(), block)))
        return std::nullopt;
    return computedFloats(codes, "F32", {codes.items(), 1},
                          [codes, table = *table, scales = *scales, block,
                           offset = offset.get<float>()](size_t first, size_t count, float* out, Access access) {
                              const std::vector<uint8_t> bytes = bytesIn(codes, first, count, access);
                              const std::vector<float> levels = table.floatsOfRow(0, access);
                              std::vector<float> sizes((first + count - 1) / block - first / block + 1);
                              scales.readFloats(first / block, sizes.size(), sizes.data(), access);
                              for (size_t at = 0; at < count; ++at)
                                  out[at] = levels[bytes[at]] * sizes[(first + at) / block - first / block] + offset;
                          });
}

} // namespace

std::optional<Array> decodeBitsAndBytes(const Arrays& arrays, const std::string& name)
{
    constexpr uint64_t longestState = 4096;
    const Array* text = partIn(arrays, name + ".quant_state.bitsandbytes__nf4");
    text = text ? text : partIn(arrays, name + ".quant_state.bitsandbytes__fp4");
    if (!text || text->bytes.size > longestState)
        return std::nullopt;
    const auto state = nlohmann::json::parse(text->bytes.readAll(), nullptr, false);
    const nlohmann::json& sides = memberOf(state, "shape");
    const uint64_t block = wholeNumberIn(memberOf(state, "blocksize"));
    if (!sides.is_array() || sides.size() != 2 || block == 0)
        return std::nullopt;
    const Shape shape{wholeNumberIn(sides[0]), wholeNumberIn(sides[1])};
    const uint64_t weights = shape[0] * shape[1];
    const Array& codes = arrays.at(name);
    const Array* table = partIn(arrays, name + ".quant_map");
    const Array& stored = arrays.at(name + ".absmax");
    const std::optional<Array> scales = stored.type == "U8" ? nestedScales(arrays, name, state) : stored;
    if (weights == 0 || codes.bytes.size != divideUp(weights, 2) || !isList(table, 16) || !scales
        || !scales->isPlainFloats() || scales->items() != divideUp(weights, block))
        return std::nullopt;
    return computedFloats(codes, "F32", shape,
                          [codes, table = *table, scales = *scales, block,
                           columns = shape[1]](size_t firstRow, size_t rows, float* out, Access access) {
                              const uint64_t first = firstRow * columns;
                              const uint64_t last = first + rows * columns - 1;
                              const std::vector<uint8_t> bytes =
                                  bytesIn(codes, first / 2, last / 2 - first / 2 + 1, access);
                              const std::vector<float> levels = table.floatsOfRow(0, access);
                              std::vector<float> sizes(last / block - first / block + 1);
                              scales.readFloats(first / block, sizes.size(), sizes.data(), access);
                              uint64_t at = first;
                              for (const float size : sizes) {
                                  for (const uint64_t end = std::min(at - at % block + block, last + 1); at < end; ++at)
                                      *out++ = levels[bytes[at / 2 - first / 2] >> (at % 2 == 0 ? 4 : 0) & 15] * size;
                              }
                          });
}

std::optional<Array> decodeMlx(const Arrays& arrays, const std::string& stem, const nlohmann::json& settings)
{
    const Array* codes = partIn(arrays, stem + "weight");
    const Array* scales = partIn(arrays, stem + "scales");
    const Array& biases = arrays.at(stem + "biases");
    // A mixed model lists the modules that differ.
    const nlohmann::json& own = memberOf(settings, stem.substr(0, stem.size() - 1));
    const uint64_t bits = wholeNumberIn(memberOf(own.is_object() ? own : settings, "bits"));
    const uint64_t group = wholeNumberIn(memberOf(own.is_object() ? own : settings, "group_size"));
    if (!codes || !scales || codes->type != "U32" || codes->shape.size() < 2 || codes->items() == 0 || bits < 2
        || bits > 8 || !scales->isPlainFloats() || !biases.isPlainFloats() || biases.shape != scales->shape
        || scales->rows() != codes->rows() || codes->columns() * 32 % (scales->columns() * bits) != 0
        || codes->columns() * 32 / (scales->columns() * bits) != group)
        return std::nullopt;
    Shape shape = codes->shape;
    shape.back() = scales->columns() * group;
    return decodedRows(
        *codes, shape, [codes = *codes, scales = *scales, biases, bits, group](size_t row, float* out, Access access) {
            std::vector<uint8_t> bytes = bytesIn(codes, row * codes.columns() * 4, codes.columns() * 4, access);
            bytes.push_back(0);
            const std::vector<float> sizes = scales.floatsOfRow(row, access);
            const std::vector<float> least = biases.floatsOfRow(row, access);
            for (size_t number = 0, bit = 0; number < sizes.size(); ++number) {
                for (size_t at = 0; at < group; ++at, bit += bits)
                    *out++ = static_cast<float>(loadValue<uint16_t>(&bytes[bit / 8]) >> bit % 8 & ((1 << bits) - 1))
                            * sizes[number]
                        + least[number];
            }
        });
}

void repackMxfp4(Arrays& arrays)
{
    constexpr size_t codeBytes = 16;
    std::vector<std::string> stems;
    for (const auto& [name, array] : arrays) {
        if (name.ends_with("_blocks") && array.type == "U8" && array.shape.size() > 2 && array.columns() == codeBytes
            && array.items() > 0)
            stems.push_back(name.substr(0, name.rfind('_')));
    }
    for (std::string& stem : stems) {
        const Array* found = partIn(arrays, stem + "_scales");
        const Array* codes = partIn(arrays, stem + "_blocks");
        if (!found || !codes || found->type != "U8"
            || found->shape != Shape(codes->shape.begin(), codes->shape.end() - 1))
            continue;
        Shape shape = found->shape;
        shape.back() *= 2 * codeBytes;
        const Array blocks =
            computed(*codes, "MXFP4", shape,
                     [codes = *codes, scales = *found](size_t first, size_t count, uint8_t* out, Access access) {
                         const size_t groups = scales.columns();
                         const std::vector<uint8_t> pairs =
                             bytesIn(codes, first * groups * codeBytes, count * groups * codeBytes, access);
                         const uint8_t* in = pairs.data();
                         for (const uint8_t scale : bytesIn(scales, first * groups, count * groups, access)) {
                             *out++ = scale;
                             for (const uint8_t* end = in + codeBytes / 2; in < end; ++in) {
                                 *out++ = static_cast<uint8_t>((in[0] & 15) | in[codeBytes / 2] << 4);
                                 *out++ = static_cast<uint8_t>(in[0] >> 4 | (in[codeBytes / 2] & 0xF0));
                             }
                             in += codeBytes / 2;
                         }
                     });
        arrays.erase(stem + "_blocks");
        arrays.erase(stem + "_scales");
        // Saving such a model again can double the suffix.
        RE2::Replace(&stem, "_blocks$", "");
        arrays[stem] = blocks;
    }
}

} // namespace tierscope::checkpoint
