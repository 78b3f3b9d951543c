#include "checkpoint/array.h"

#include "model/tensor.h"
#include "tiers/minifloat.h"

#include <atomic>
#include <cmath>
#include <list>

namespace tierscope::checkpoint {
namespace {

/// Bytes that can be made only in whole rows.
class RowSource final : public ByteSource {
public:
    RowSource(size_t rows, size_t rowBytes, RowFiller fill)
        : m_rows(rows)
        , m_rowBytes(rowBytes)
        , m_fill(std::move(fill))
    {
    }

    uint64_t size() const override { return m_rows * m_rowBytes; }

    void read(uint64_t offset, size_t count, void* out, Access access) const override
    {
        for (auto* next = static_cast<uint8_t*>(out); count > 0;) {
            const size_t skipped = offset % m_rowBytes;
            const size_t rows = skipped == 0 ? count / m_rowBytes : 0;
            const size_t bytes = rows > 0 ? rows * m_rowBytes : std::min(count, m_rowBytes - skipped);
            if (rows > 0) {
                m_fill(offset / m_rowBytes, rows, next, access);
            } else {
                std::vector<uint8_t> row(m_rowBytes);
                m_fill(offset / m_rowBytes, 1, row.data(), access);
                std::copy_n(&row[skipped], bytes, next);
            }
            offset += bytes;
            next += bytes;
            count -= bytes;
        }
    }

private:
    size_t m_rows;
    size_t m_rowBytes;
    RowFiller m_fill;
};

Extent extentOfRows(size_t rows, size_t rowBytes, RowFiller fill)
{
    return {std::make_shared<RowSource>(rows, rowBytes, std::move(fill)), 0, rows * rowBytes};
}

size_t bytesOfRow(std::string_view type, size_t columns)
{
    return type == "MXFP4" ? ggufFormat().tierNamed(type).codec()->rowBytes(columns)[0] : columns * itemBytesOf(type);
}

/// Some neighbouring columns of a matrix, each as a row.
struct Band {
    uint64_t matrix = 0;
    size_t first = 0;
    std::vector<uint8_t> bytes;
};

/// A column costs a read in every row, so each thread reads many at once and keeps its latest few bands.
const Band& bandOf(const Array& array, uint64_t matrix, size_t first, size_t count, Access access)
{
    constexpr size_t keptBands = 4;
    thread_local std::list<Band> bands;
    const auto isWanted = [&](const Band& band) { return band.matrix == matrix && band.first == first; };
    if (const auto found = std::ranges::find_if(bands, isWanted); found != bands.end()) {
        bands.splice(bands.begin(), bands, found);
        return bands.front();
    }
    const size_t item = itemBytesOf(array.type);
    const size_t rows = array.rows();
    Band band{matrix, first, std::vector<uint8_t>(count * rows * item)};
    std::vector<uint8_t> line(count * item);
    for (size_t row = 0; row < rows; ++row) {
        array.bytes.read((row * array.columns() + first) * item, line.size(), line.data(), access);
        for (size_t column = 0; column < count; ++column)
            std::memcpy(&band.bytes[(column * rows + row) * item], &line[column * item], item);
    }
    bands.resize(std::min(bands.size(), keptBands - 1));
    return bands.emplace_front(std::move(band));
}

using ItemReader = float (*)(const uint8_t*);

ItemReader itemReaderFor(std::string_view type)
{
    static const std::map<std::string_view, ItemReader> readers{
        {"F64", [](const uint8_t* item) { return static_cast<float>(loadValue<double>(item)); }},
        {"I64", [](const uint8_t* item) { return static_cast<float>(loadValue<int64_t>(item)); }},
        {"I32", [](const uint8_t* item) { return static_cast<float>(loadValue<int32_t>(item)); }},
        {"I8", [](const uint8_t* item) { return static_cast<float>(loadValue<int8_t>(item)); }},
        {"F8_E4M3",
         [](const uint8_t* item) {
             return (*item & 0x7F) == 0x7F ? NAN : e4m3ToFloat(*item) * (*item < 0x80 ? 1.0F : -1.0F);
         }},
        {"F8_E5M2", [](const uint8_t* item) { return halfToFloat(static_cast<uint16_t>(*item << 8)); }},
        {"F8_E8M0", [](const uint8_t* item) { return std::ldexp(1.0F, *item - 127); }}};
    const auto found = readers.find(type);
    return found == readers.end() ? nullptr : found->second;
}

} // namespace

size_t itemBytesOf(std::string_view type)
{
    if (type == "BOOL" || type == "U8" || type == "I8" || type.starts_with("F8_"))
        return 1;
    return type.ends_with("16") ? 2 : type.ends_with("32") ? 4 : type.ends_with("64") ? 8 : 0;
}

uint64_t Array::items() const
{
    return checkedProduct(shape).value_or(0);
}

bool Array::canBeReadAsFloats() const
{
    return isPlainFloats() || itemReaderFor(type);
}

void Array::readFloats(uint64_t first, size_t count, float* out, Access access) const
{
    const size_t item = itemBytesOf(type);
    std::vector<uint8_t> stored(count * item);
    bytes.read(first * item, stored.size(), stored.data(), access);
    if (isPlainFloats())
        return ggufFormat().tierNamed(type).codec()->decode({stored.data()}, {1, count}, 1, out);
    const ItemReader read = itemReaderFor(type);
    for (size_t at = 0; at < count; ++at)
        out[at] = read(&stored[at * item]);
}

std::vector<float> Array::floatsOfRow(size_t row, Access access) const
{
    std::vector<float> values(columns());
    readFloats(row * values.size(), values.size(), values.data(), access);
    return values;
}

Array arrayOf(const std::vector<float>& values)
{
    return {"F32",
            {values.size()},
            Extent::ofBytes({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)})};
}

Array computed(const Array& origin, std::string type, Shape shape, RowFiller fill)
{
    Array result{std::move(type), std::move(shape), {}, origin.file, {}, origin.fileOffset, origin.name};
    result.bytes = extentOfRows(result.rows(), bytesOfRow(result.type, result.columns()), std::move(fill));
    return result;
}

Array computedFloats(const Array& origin, const std::string& type, Shape shape,
                     std::function<void(size_t, size_t, float*, Access)> fill)
{
    const size_t columns = shape.back();
    return computed(origin, type, std::move(shape),
                    [columns, codec = ggufFormat().tierNamed(type).codec(),
                     fill = std::move(fill)](size_t first, size_t count, uint8_t* out, Access access) {
                        std::vector<float> values(count * columns);
                        fill(first, count, values.data(), access);
                        codec->encode(values.data(), {count, columns}, {}, {out});
                    });
}

Array decodedRows(const Array& origin, Shape shape, std::function<void(size_t, float*, Access)> decodeRow)
{
    const size_t columns = shape.back();
    return computedFloats(
        origin, "F32", std::move(shape),
        [columns, decodeRow = std::move(decodeRow)](size_t first, size_t count, float* out, Access access) {
            for (size_t row = 0; row < count; ++row)
                decodeRow(first + row, out + row * columns, access);
        });
}

Array widened(const Array& array, std::function<float(float)> change)
{
    if (array.type == "F32" && !change)
        return array;
    Array result{"F32", array.shape, {}, array.file, {}, array.fileOffset, array.name};
    result.bytes =
        extentOfRows(array.items(), sizeof(float),
                     [array, change = std::move(change)](size_t first, size_t count, uint8_t* out, Access access) {
                         std::vector<float> values(count);
                         array.readFloats(first, count, values.data(), access);
                         if (change)
                             std::ranges::transform(values, values.begin(), change);
                         std::memcpy(out, values.data(), count * sizeof(float));
                     });
    return result;
}

Array asHalves(const Array& array)
{
    return computedFloats(array, "F16", array.shape, [array](size_t first, size_t count, float* out, Access access) {
        array.readFloats(first * array.columns(), count * array.columns(), out, access);
    });
}

Array reshaped(Array array, Shape shape)
{
    array.shape = std::move(shape);
    array.byColumns = {};
    return array;
}

Array itemOf(const Array& array, size_t index)
{
    Array item = reshaped(array, {array.shape.begin() + 1, array.shape.end()});
    item.bytes.size /= array.shape.front();
    item.bytes.offset += index * item.bytes.size;
    item.fileOffset += index * item.bytes.size;
    return item;
}

Array withColumns(const Array& array, size_t columns, const std::function<size_t(size_t)>& sourceOf)
{
    // Each is where it starts in a row, and how many bytes it has.
    std::vector<std::pair<size_t, size_t>> runs;
    const size_t item = itemBytesOf(array.type);
    for (size_t column = 0; column < columns; ++column) {
        if (runs.empty() || runs.back().first + runs.back().second != sourceOf(column) * item)
            runs.emplace_back(sourceOf(column) * item, 0);
        runs.back().second += item;
    }
    return computed(array, array.type, {array.rows(), columns},
                    [bytes = array.bytes, rowBytes = array.columns() * item, runs](size_t first, size_t count,
                                                                                   uint8_t* out, Access access) {
                        std::vector<uint8_t> rows(count * rowBytes);
                        bytes.read(first * rowBytes, rows.size(), rows.data(), access);
                        for (size_t row = 0; row < count; ++row) {
                            for (const auto& [start, size] : runs)
                                out = std::copy_n(&rows[row * rowBytes + start], size, out);
                        }
                    });
}

Array withRows(const Array& array, Shape shape, std::function<size_t(size_t)> sourceOf)
{
    Array result{array.type, std::move(shape), {}, array.file, {}, array.fileOffset, array.name};
    const size_t rowItems = array.shape.size() > 1 ? array.columns() : 1;
    const size_t rowBytes = bytesOfRow(array.type, rowItems);
    result.bytes = extentOfRows(result.items() / rowItems, rowBytes,
                                [bytes = array.bytes, rowBytes, sourceOf = std::move(sourceOf)](
                                    size_t first, size_t count, uint8_t* out, Access access) {
                                    for (size_t row = 0, run = 0; row < count; row += run) {
                                        const size_t start = sourceOf(first + row);
                                        for (run = 1; row + run < count && sourceOf(first + row + run) == start + run;)
                                            ++run;
                                        bytes.read(start * rowBytes, run * rowBytes, out + row * rowBytes, access);
                                    }
                                });
    return result;
}

Array transposed(const Array& array)
{
    constexpr size_t bandBytes = size_t{2} << 20;
    static std::atomic<uint64_t> matrices = 0;
    const size_t rowBytes = array.rows() * itemBytesOf(array.type);
    const size_t bandRows = divideUp(bandBytes, std::max<size_t>(rowBytes, 1));
    Array result = computed(
        array, array.type, {array.columns(), array.rows()},
        [array, matrix = ++matrices, rowBytes, bandRows](size_t first, size_t count, uint8_t* out, Access access) {
            for (size_t row = first; row < first + count; ++row, out += rowBytes) {
                const size_t start = row - row % bandRows;
                const Band& band = bandOf(array, matrix, start, std::min(bandRows, array.columns() - start), access);
                std::copy_n(&band.bytes[(row - start) * rowBytes], rowBytes, out);
            }
        });
    result.byColumns = array.bytes;
    return result;
}

Array eachTransposed(const Array& experts)
{
    std::vector<Array> turned;
    turned.reserve(experts.shape.front());
    for (size_t number = 0; number < experts.shape.front(); ++number)
        turned.push_back(transposed(itemOf(experts, number)));
    return stacked(std::move(turned));
}

Array stacked(std::vector<Array> arrays)
{
    const Array like = arrays.front();
    Shape shape = like.shape;
    shape.insert(shape.begin(), arrays.size());
    const size_t rows = like.rows();
    const size_t rowBytes = like.bytes.size / rows;
    return computed(
        like, like.type, shape,
        [arrays = std::move(arrays), rows, rowBytes](size_t first, size_t count, uint8_t* out, Access access) {
            for (size_t row = first, run = 0; row < first + count; row += run) {
                run = std::min(rows - row % rows, first + count - row);
                arrays[row / rows].bytes.read(row % rows * rowBytes, run * rowBytes, out + (row - first) * rowBytes,
                                              access);
            }
        });
}

} // namespace tierscope::checkpoint
