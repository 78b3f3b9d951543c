#include "onnx/packed/formula.h"

#include "base/bytes.h"
#include "model/tensor.h"
#include "onnx/file/element_types.h"
#include "tiers/minifloat.h"

#include <cmath>

namespace tierscope::onnx {
namespace {

/// Few enough that every step's values stay in the cache.
constexpr size_t kFormulaRun = 8192;

class FormulaSource final : public ByteSource {
public:
    explicit FormulaSource(Formula formula)
        : m_formula(std::move(formula))
    {
    }

    uint64_t size() const override { return m_formula.size() * sizeof(float); }

    void read(uint64_t offset, size_t count, void* out, Access access) const override
    {
        std::array<float, kFormulaRun> run;
        for (size_t done = 0; done < count;) {
            const size_t skipped = (offset + done) % sizeof(float);
            const size_t bytes = std::min(count - done, sizeof run - skipped);
            m_formula.read((offset + done) / sizeof(float), divideUp(skipped + bytes, sizeof(float)), run.data(),
                           access);
            std::memcpy(static_cast<char*>(out) + done, reinterpret_cast<const char*>(run.data()) + skipped, bytes);
            done += bytes;
        }
    }

private:
    Formula m_formula;
};

/// FNUZ types have a bias one higher, no infinity, and 0x80 as their only NaN.
float float8Value(int type, unsigned code)
{
    const bool isFnuz = type == kE4M3Fnuz || type == kE5M2Fnuz;
    if (type == kE8M0)
        return code == 0xFF ? NAN : std::ldexp(1.0F, static_cast<int>(code) - 127);
    if (type == kE5M2)
        return halfToFloat(static_cast<uint16_t>(code << 8));
    if (isFnuz ? code == 0x80 : (code & 0x7F) == 0x7F)
        return NAN;
    const int fractionBits = type == kE5M2Fnuz ? 2 : 3;
    const int bias = (type == kE5M2Fnuz ? 15 : 7) + (isFnuz ? 1 : 0);
    const auto exponent = static_cast<int>((code & 0x7F) >> fractionBits);
    const unsigned fraction = code % (1U << fractionBits) + (exponent > 0 ? 1U << fractionBits : 0);
    return std::ldexp(static_cast<float>(fraction), std::max(exponent, 1) - bias - fractionBits)
        * (code < 0x80 ? 1.0F : -1.0F);
}

/// For the types of a byte or less.
float narrowValue(int type, unsigned code)
{
    const unsigned top = 1U << (elementBits(type) - 1);
    if (type == TensorProto::INT8 || type == kInt4 || type == kInt2)
        return static_cast<float>(code ^ top) - static_cast<float>(top);
    if (type == kE2M1)
        return e2m1ToFloat(code);
    return (type >= kE4M3 && type <= kE5M2Fnuz) || type == kE8M0 ? float8Value(type, code) : static_cast<float>(code);
}

/// The codes in each byte, the first in the lowest bits.
template <typename Value>
std::vector<float> codesByByte(uint64_t bits, Value value)
{
    std::vector<float> table;
    for (unsigned byte = 0; byte < 256; ++byte) {
        for (unsigned shift = 0; shift < 8; shift += bits)
            table.push_back(value(byte >> shift & ((1U << bits) - 1)));
    }
    return table;
}

/// Writes `count` values from the rows that the bytes pick, without the first `skipped`.
template <typename Byte>
void lookUp(const std::vector<Byte>& bytes, const std::vector<float>& table, size_t skipped, size_t count, float* out)
{
    const size_t width = table.size() / 256;
    std::vector<float> values(bytes.size() * width);
    const auto row = [&](size_t at) { return &table[static_cast<uint8_t>(bytes[at]) * width]; };
    for (size_t at = 0; at < bytes.size(); ++at) {
        if (width == 1)
            values[at] = *row(at);
        else if (width == 2)
            std::memcpy(&values[2 * at], row(at), 2 * sizeof(float));
        else
            std::copy_n(row(at), width, &values[at * width]);
    }
    std::copy_n(values.data() + skipped, count, out);
}

template <typename Integer>
auto integerReader(Extent bytes)
{
    return [bytes = std::move(bytes)](uint64_t first, size_t count, float* out, Access access) {
        std::vector<Integer> integers(count);
        bytes.read(first * sizeof(Integer), count * sizeof(Integer), integers.data(), access);
        std::ranges::transform(integers, out, [](Integer value) { return static_cast<float>(value); });
    };
}

/// Calls visit(line, start, count, out) for each line of this length that the range of values touches.
template <typename Visit>
void forEachLine(uint64_t length, uint64_t first, size_t count, float* out, Visit visit)
{
    for (size_t done = 0; done < count;) {
        const uint64_t start = (first + done) % length;
        const size_t part = std::min<uint64_t>(count - done, length - start);
        visit((first + done) / length, start, part, out + done);
        done += part;
    }
}

struct BlockedAxis {
    uint64_t length;
    uint64_t block;
};

/// Joins neighbouring axes wherever their blocks are one run of values, so that lines are long.
std::vector<BlockedAxis> joinedAxes(const Shape& shape, const Shape& blocks)
{
    std::vector<BlockedAxis> axes{{1, 1}};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const BlockedAxis inner{shape[axis], std::min(blocks[axis], shape[axis])};
        BlockedAxis& outer = axes.back();
        if (inner.block == inner.length)
            outer = {outer.length * inner.length, outer.block * inner.length};
        else if (outer.block == 1 && inner.length % inner.block == 0)
            outer = {outer.length * inner.length, inner.block};
        else
            axes.push_back(inner);
    }
    return axes;
}

} // namespace

Formula::Formula(Shape shape, uint64_t size, size_t steps, Reader read)
    : m_shape(std::move(shape))
    , m_size(size)
    , m_steps(steps)
    , m_read(std::make_shared<Reader>(std::move(read)))
{
}

Formula::Maybe Formula::stored(int elementType, Shape shape, const Extent& bytes)
{
    const uint64_t bits = elementBits(elementType);
    const uint64_t size = checkedProduct(shape).value_or(0);
    if (size == 0 || bits == 0 || bytes.size != divideUp(size * bits, 8))
        return std::nullopt;
    Reader read;
    if (const CodecPtr codec = floatCodecOf(elementType)) {
        read = [codec, bytes, width = bits / 8](uint64_t first, size_t count, float* out, Access access) {
            std::vector<uint8_t> raw(count * width);
            bytes.read(first * width, raw.size(), raw.data(), access);
            codec->decode({raw.data()}, {1, count}, 1, out);
        };
    } else if (elementType == TensorProto::INT8 || elementType == TensorProto::UINT8) {
        read = elementType == TensorProto::INT8 ? Reader(integerReader<int8_t>(bytes)) : integerReader<uint8_t>(bytes);
    } else if (elementType == TensorProto::INT16 || elementType == TensorProto::UINT16) {
        read =
            elementType == TensorProto::INT16 ? Reader(integerReader<int16_t>(bytes)) : integerReader<uint16_t>(bytes);
    } else if (elementType == TensorProto::INT32) {
        read = integerReader<int32_t>(bytes);
    } else if (elementType >= kE4M3) {
        read = [bytes, width = 8 / bits, table = codesByByte(bits, [&](unsigned code) {
                                             return narrowValue(elementType, code);
                                         })](uint64_t first, size_t count, float* out, Access access) {
            std::vector<uint8_t> raw(divideUp(first % width + count, width));
            bytes.read(first / width, raw.size(), raw.data(), access);
            lookUp(raw, table, first % width, count, out);
        };
    } else {
        return std::nullopt;
    }
    return Formula(std::move(shape), size, 1, std::move(read));
}

Formula Formula::constant(float value)
{
    return {{}, 1, 1, [value](uint64_t, size_t count, float* out, Access) { std::fill_n(out, count, value); }};
}

Formula::Maybe Formula::derive(Shape shape, Reader read) const
{
    const uint64_t size = checkedProduct(shape).value_or(0);
    return size == 0 ? Maybe() : Formula(std::move(shape), size, m_steps + 1, std::move(read));
}

std::vector<float> Formula::values() const
{
    std::vector<float> all(m_size);
    read(0, all.size(), all.data(), Access::Sampled);
    return all;
}

Extent Formula::asBytes() const
{
    return {std::make_shared<FormulaSource>(*this), 0, m_size * sizeof(float)};
}

Formula::Maybe Formula::reshaped(Shape shape) const
{
    if (checkedProduct(shape) != m_size)
        return std::nullopt;
    Formula same = *this;
    same.m_shape = std::move(shape);
    return same;
}

Formula::Maybe Formula::cut(uint64_t length) const
{
    if (m_shape.empty() || length >= m_shape.back())
        return !m_shape.empty() && length == m_shape.back() ? Maybe(*this) : std::nullopt;
    Shape shape = m_shape;
    shape.back() = length;
    return derive(shape, [whole = *this, length](uint64_t first, size_t count, float* out, Access access) {
        forEachLine(length, first, count, out, [&](uint64_t line, uint64_t start, size_t part, float* to) {
            whole.read(line * whole.shape().back() + start, part, to, access);
        });
    });
}

Formula Formula::roundedTo(int elementType) const
{
    if (elementType != TensorProto::FLOAT16 && elementType != TensorProto::BFLOAT16)
        return *this;
    return {m_shape, m_size, m_steps + 1,
            [wide = *this, codec = floatCodecOf(elementType)](uint64_t first, size_t count, float* out, Access access) {
                wide.read(first, count, out, access);
                std::vector<uint16_t> halves(count);
                const Planes plane{reinterpret_cast<uint8_t*>(halves.data())};
                codec->encode(out, {1, count}, {}, plane);
                codec->decode(plane, {1, count}, 1, out);
            }};
}

Formula::Maybe Formula::throughTable(const Shape& rowShape, std::vector<float> table) const
{
    const uint64_t width = checkedProduct(rowShape).value_or(0);
    Shape shape = m_shape;
    shape.insert(shape.end(), rowShape.begin(), rowShape.end());
    table.resize(256 * width);
    return derive(
        shape,
        [bytes = *this, table = std::move(table), width](uint64_t first, size_t count, float* out, Access access) {
            std::vector<float> picks(divideUp(first % width + count, width));
            bytes.read(first / width, picks.size(), picks.data(), access);
            lookUp(picks, table, first % width, count, out);
        });
}

Formula::Maybe Formula::unpacked(uint64_t bits) const
{
    if (m_shape.empty() || bits == 0 || 8 % bits != 0)
        return std::nullopt;
    if (bits == 8)
        return *this;
    Shape shape = m_shape;
    shape.back() *= 8 / bits;
    const Maybe codes =
        throughTable({8 / bits}, codesByByte(bits, [](unsigned code) { return static_cast<float>(code); }));
    return codes ? codes->reshaped(shape) : codes;
}

Formula::Maybe Formula::spread(std::vector<float> columns) const
{
    const auto isColumn = [&](float column) { return column >= 0 && column < static_cast<float>(m_shape[1]); };
    if (m_shape.size() != 2 || !std::ranges::all_of(columns, isColumn))
        return std::nullopt;
    const Shape shape{m_shape[0], columns.size()};
    return derive(
        shape, [few = *this, columns = std::move(columns)](uint64_t first, size_t count, float* out, Access access) {
            std::vector<float> row(few.shape()[1]);
            forEachLine(columns.size(), first, count, out, [&](uint64_t line, uint64_t start, size_t part, float* to) {
                few.read(line * row.size(), row.size(), row.data(), access);
                for (size_t at = 0; at < part; ++at)
                    to[at] = row[std::min(static_cast<size_t>(columns[start + at]), row.size() - 1)];
            });
        });
}

Formula::Maybe Formula::stretched(const Shape& shape, const Shape& blocks) const
{
    if (m_shape.size() != shape.size() || checkedProduct(shape).value_or(0) == 0)
        return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (blocks[axis] == 0 || m_shape[axis] != divideUp(shape[axis], blocks[axis]))
            return std::nullopt;
    }
    if (shape == m_shape)
        return *this;
    return derive(
        shape,
        [few = *this, axes = joinedAxes(shape, blocks)](uint64_t first, size_t count, float* out, Access access) {
            const uint64_t block = axes.back().block;
            const uint64_t perLine = divideUp(axes.back().length, block);
            std::vector<float> values;
            forEachLine(axes.back().length, first, count, out,
                        [&](uint64_t line, uint64_t start, size_t part, float* to) {
                            uint64_t at = start / block;
                            for (uint64_t axis = axes.size() - 1, stride = perLine; axis-- > 0;) {
                                at += line % axes[axis].length / axes[axis].block * stride;
                                line /= axes[axis].length;
                                stride *= divideUp(axes[axis].length, axes[axis].block);
                            }
                            if (block == 1)
                                return few.read(at, part, to, access);
                            values.resize(divideUp(start % block + part, block));
                            few.read(at, values.size(), values.data(), access);
                            const float* end = to + part;
                            uint64_t run = block - start % block;
                            for (const float value : values)
                                to = std::fill_n(
                                    to, std::min(std::exchange(run, block), static_cast<uint64_t>(end - to)), value);
                        });
        });
}

Formula::Maybe Formula::broadcast(const Shape& shape) const
{
    if (m_shape.size() > shape.size())
        return std::nullopt;
    Formula aligned = *this;
    aligned.m_shape.insert(aligned.m_shape.begin(), shape.size() - m_shape.size(), 1);
    Shape blocks = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        blocks[axis] = aligned.m_shape[axis] == 1 ? shape[axis] : 1;
    return aligned.stretched(shape, blocks);
}

template <typename Operation>
Formula::Maybe Formula::combined(const Maybe& other, Operation operation) const
{
    const Maybe right = other ? other->broadcast(m_shape) : other;
    if (!right)
        return std::nullopt;
    return Formula(m_shape, m_size, m_steps + right->m_steps + 1,
                   [left = *this, right = *right, operation](uint64_t first, size_t count, float* out, Access access) {
                       std::vector<float> operands(count);
                       left.read(first, count, out, access);
                       right.read(first, count, operands.data(), access);
                       std::transform(out, out + count, operands.begin(), out, operation);
                   });
}

Formula::Maybe Formula::minus(const Maybe& other) const
{
    return combined(other, std::minus<>());
}

Formula::Maybe Formula::times(const Maybe& other) const
{
    return combined(other, std::multiplies<>());
}

} // namespace tierscope::onnx
