#pragma once

#include "base/input_file.h"

#include <functional>
#include <map>

namespace tierscope::checkpoint {

using Shape = std::vector<uint64_t>;

/// A tensor as safetensors has them, row after row. The functions below give views, whose bytes are made when read.
struct Array {
    /// In safetensors' words, such as "BF16", or "MXFP4" for rows of ggml's blocks.
    std::string type;
    Shape shape;
    Extent bytes;
    /// The file that holds it, or its first part. Null for one that was worked out.
    InputFilePtr file;
    /// For a transposed matrix, the bytes that it is made from.
    Extent byColumns;
    /// Where it starts in that file.
    uint64_t fileOffset = 0;
    /// As its file has it, for messages.
    std::string name;

    uint64_t items() const;
    size_t columns() const { return shape.empty() ? 1 : shape.back(); }
    size_t rows() const { return columns() == 0 ? 0 : items() / columns(); }
    bool isPlainFloats() const { return type == "F32" || type == "F16" || type == "BF16"; }
    bool hasGgufType() const { return isPlainFloats() || type == "MXFP4"; }
    bool canBeReadAsFloats() const;
    void readFloats(uint64_t first, size_t count, float* out, Access access) const;
    std::vector<float> floatsOfRow(size_t row, Access access) const;
};

using Arrays = std::map<std::string, Array>;

/// Zero for a type that is unknown, or smaller than a byte.
size_t itemBytesOf(std::string_view type);

Array arrayOf(const std::vector<float>& values);
/// Takes the first row, the count of rows, and where to put them.
using RowFiller = std::function<void(size_t, size_t, uint8_t*, Access)>;
Array computed(const Array& origin, std::string type, Shape shape, RowFiller fill);
/// The same from floats, which are stored as F32 or F16.
Array computedFloats(const Array& origin, const std::string& type, Shape shape,
                     std::function<void(size_t, size_t, float*, Access)> fill);
/// As F32, a row at a time.
Array decodedRows(const Array& origin, Shape shape, std::function<void(size_t, float*, Access)> decodeRow);
/// As F32, with `change` applied to each value.
Array widened(const Array& array, std::function<float(float)> change = {});
Array asHalves(const Array& array);
Array reshaped(Array array, Shape shape);
/// Along the first dimension, which the result lacks.
Array itemOf(const Array& array, size_t index);
/// Of a matrix: column c of the result is column `sourceOf(c)`.
Array withColumns(const Array& array, size_t columns, const std::function<size_t(size_t)>& sourceOf);
/// Row r of the result is row `sourceOf(r)`. The items of a vector count as rows.
Array withRows(const Array& array, Shape shape, std::function<size_t(size_t)> sourceOf);
/// Of a matrix.
Array transposed(const Array& array);
/// Of a stack of matrices.
Array eachTransposed(const Array& experts);
/// Of arrays with one type and shape.
Array stacked(std::vector<Array> arrays);

} // namespace tierscope::checkpoint
