#pragma once

#include "base/input_file.h"
#include "onnx/file/proto.h"

#include <memory>

namespace tierscope::onnx {

/// An array that is computed from stored tensors as it is read, so that a quantised weight is never held whole.
/// An operation that does not fit its operands' shapes gives nothing. Any thread may read.
class Formula {
public:
    using Maybe = std::optional<Formula>;

    /// Nothing for a type that is not a number, or where the bytes do not fit the shape.
    static Maybe stored(int elementType, Shape shape, const Extent& bytes);
    static Formula constant(float value);

    const Shape& shape() const { return m_shape; }
    uint64_t size() const { return m_size; }
    /// How many operations reading it takes.
    size_t steps() const { return m_steps; }

    /// In row-major order.
    void read(uint64_t first, size_t count, float* out, Access access) const { (*m_read)(first, count, out, access); }
    std::vector<float> values() const;
    /// The same as the bytes of 32-bit floats.
    Extent asBytes() const;

    Maybe reshaped(Shape shape) const;
    /// The start of each run along the last axis.
    Maybe cut(uint64_t length) const;
    /// As a float of this type holds each value.
    Formula roundedTo(int elementType) const;
    /// Each value is a byte that picks a row of the table, whose axes are added to the shape.
    Maybe throughTable(const Shape& rowShape, std::vector<float> table) const;
    /// Each value is a byte that holds several codes, the first in the lowest bits. The last axis grows.
    Maybe unpacked(uint64_t bits) const;
    /// Each value of the matrix's rows goes to the places that name its column.
    Maybe spread(std::vector<float> columns) const;
    /// Each value is repeated over a block, whose length is given for each axis. The last block may be short.
    Maybe stretched(const Shape& shape, const Shape& blocks) const;
    /// By NumPy's rule.
    Maybe broadcast(const Shape& shape) const;

    /// The other is broadcast to this shape.
    Maybe minus(const Maybe& other) const;
    Maybe times(const Maybe& other) const;

private:
    using Reader = std::function<void(uint64_t, size_t, float*, Access)>;

    Formula(Shape shape, uint64_t size, size_t steps, Reader read);
    Maybe derive(Shape shape, Reader read) const;
    template <typename Operation>
    Maybe combined(const Maybe& other, Operation operation) const;

    Shape m_shape;
    uint64_t m_size;
    size_t m_steps;
    std::shared_ptr<const Reader> m_read;
};

} // namespace tierscope::onnx
