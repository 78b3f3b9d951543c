#include "analysis/rough_survey.h"

#include "tiers/row_math.h"

#include <cmath>

namespace tierscope {
namespace {

constexpr double kModelSampleWeights = 24e6;
constexpr double kLeastSampleWeights = 32768;
constexpr double kRemoteSampleWeights = 1 << 17;
constexpr double kLocalSampleWeights = 1 << 20;
constexpr size_t kMostBands = 128;
constexpr size_t kMostReaders = 16;
constexpr double kLeastBandBytes = 16384;
/// The usual block, which a band of columns must fill.
constexpr size_t kBandColumns = 32;

struct Band {
    size_t first = 0;
    size_t count = 0;
    std::vector<float> values;
};

/// One from each of `count` equal stretches. Its place there is scrambled, since heads and experts repeat evenly too.
std::vector<Band> bandsAcross(size_t lines, size_t count, size_t width)
{
    std::vector<Band> bands;
    bands.reserve(count);
    for (size_t band = 0; band < count; ++band) {
        const size_t start = band * lines / count;
        const size_t room = (band + 1) * lines / count - start - width;
        bands.push_back({start + static_cast<size_t>(lotOf(lines + band) * static_cast<double>(room)), width});
    }
    return bands;
}

/// The threads wait on the network or the disk, so there are more than there are cores.
void readBands(const Tensor& tensor, std::vector<Band>& bands, Task task)
{
    task.threads = std::min(bands.size(), kMostReaders);
    parallelFor(task, bands.size(), [&](size_t index, size_t /*worker*/) {
        Band& band = bands[index];
        TileReader reader;
        for (size_t row = band.first, rows = 0; row < band.first + band.count; row += rows) {
            const size_t expert = row / tensor.rowsPerExpert();
            rows = std::min(band.first + band.count, (expert + 1) * tensor.rowsPerExpert()) - row;
            reader.forEachPiece(tensor, {row, rows, expert, rows, Access::Sampled}, [&](const Piece& piece) {
                band.values.insert(band.values.end(), piece.values, piece.values + piece.extents.weights());
            });
        }
    });
}

Survey surveyRows(const Tensor& tensor, double share, bool isRemote, size_t runCount, const Task& task)
{
    const auto rows = static_cast<size_t>(std::ceil(share * static_cast<double>(tensor.extents.rows)));
    const auto affordable = static_cast<size_t>(share * static_cast<double>(tensor.bytes) / kLeastBandBytes);
    const size_t count = std::min(std::clamp<size_t>(affordable, 4, isRemote ? kMostReaders : kMostBands), rows);
    std::vector<Band> bands = bandsAcross(tensor.extents.rows, count, rows / count);
    readBands(tensor, bands, task);
    std::vector<Piece> pieces;
    pieces.reserve(bands.size());
    for (const Band& band : bands)
        pieces.push_back({band.first, {band.count, tensor.extents.columns}, band.values.data()});
    return surveyPieces(pieces, runCount, tensor.weights());
}

/// Whole rows would touch every page of a tensor that is stored by columns. So a few columns of every row are read,
/// and repeated to the length of a run.
Survey surveyColumns(const Tensor& tensor, double share, size_t runCount, const Task& task)
{
    const auto [rows, columns] = tensor.extents;
    Tensor stored{
        .id = tensor.id, .extents = {columns, rows}, .storage = {tensor.storage.byColumns(), tensor.storage.codec}};
    const size_t length = std::min(columns, kRunWeights);
    const size_t width = std::min(columns, kBandColumns);
    const auto wanted = static_cast<size_t>(share * static_cast<double>(columns));
    std::vector<Band> bands = bandsAcross(columns, std::clamp<size_t>(wanted / width, 1, length / width), width);
    readBands(stored, bands, task);
    const size_t step = rows * length / (size_t{1} << 22) + 1;
    std::vector<float> values;
    for (size_t row = 0; row < rows; row += step) {
        for (size_t column = 0; column < length; ++column)
            values.push_back(bands[column / width % bands.size()].values[column % width * rows + row]);
    }
    const Piece piece{0, {values.size() / length, length}, values.data()};
    return surveyPieces({&piece, 1}, runCount, tensor.weights());
}

} // namespace

double sampledShareOf(const Tensor& tensor, const Source& source)
{
    if (!source.isSampled())
        return 1;
    const auto weights = static_cast<double>(tensor.weights());
    const double usual = source.isRemote() ? kRemoteSampleWeights : kLocalSampleWeights;
    const double share = std::max({kModelSampleWeights / static_cast<double>(source.weights()),
                                   kLeastSampleWeights / weights, std::min(1.0 / 64, usual / weights)});
    return share < 0.25 ? share : 1;
}

Survey surveyRoughly(const Tensor& tensor, const Source& source, size_t runCount, const Task& task)
{
    const double share = sampledShareOf(tensor, source);
    return tensor.storage.byColumns().size > 0 ? surveyColumns(tensor, share, runCount, task)
                                               : surveyRows(tensor, share, source.isRemote(), runCount, task);
}

} // namespace tierscope
