#include "eval/calibration/layer_sketches.h"

#include "base/bytes.h"
#include "base/text.h"
#include "model/calibration.h"
#include "model/tile_reader.h"
#include "tiers/row_math.h"

#include <fmt/format.h>
#include <numeric>
#include <utility>

namespace tierscope {
namespace {

/// Twice as many take a tenth more off the divergence, and make exports half as fast.
constexpr size_t kDirections = 256;
/// An expert sees few tokens, and there are many experts to keep.
constexpr size_t kExpertDirections = 64;
constexpr size_t kDirectionsMultiple = 32;
/// Twice as many take under a twentieth more off a layer's error.
constexpr double kAmpleTokensPerDirection = 40;
/// The runtime waits while these are sketched, so that the two do not fight over the cores.
constexpr size_t kMostHeldBytes = size_t{48} << 20;
/// Larger values would overflow the sums.
constexpr float kLargestInput = 1e12F;

std::string packFactors(std::span<const float> factors, size_t directions)
{
    const Extents2D extents{factors.size() / directions, directions};
    std::string bytes(factorsTier().codec()->payloadBytes(extents), 0);
    factorsTier().codec()->encode(factors.data(), extents, {}, {reinterpret_cast<uint8_t*>(bytes.data())});
    return bytes;
}

/// Of a head only what differs between its rows counts, since a softmax ignores the rest.
std::array<float, 2> roundingNoiseOf(const Tensor& tensor, const std::vector<Sketch>& sketches)
{
    constexpr size_t mostTiles = 32;
    const size_t columns = tensor.extents.columns;
    std::vector<double> sums(columns);
    std::vector<double> squares(columns);
    double rows = 0;
    TileReader reader;
    const std::vector<Tile> tiles = tilesOf(tensor);
    for (size_t tile = 0; tile < tiles.size(); tile += divideUp(tiles.size(), mostTiles)) {
        reader.forEachPiece(tensor, tiles[tile], [&](const Piece& piece) {
            for (size_t row = 0; row < piece.extents.rows; ++row, ++rows) {
                for (size_t column = 0; column < columns; ++column) {
                    const double value = piece.values[row * columns + column];
                    sums[column] += value;
                    squares[column] += value * value;
                }
            }
        });
    }
    const bool isHead = tensor.role == Role::OutputHead || tensor.role == Role::Embedding;
    std::array<double, 2> noise{};
    double tokens = 0;
    for (const Sketch& sketch : sketches) {
        tokens += sketch.directions() > 0 ? sketch.tokens() : 0;
        for (size_t at = 0; at < sketch.roundingErrors().size(); ++at) {
            const size_t column = at % columns;
            noise[at / columns] +=
                sketch.roundingErrors()[at] * (squares[column] - (isHead ? sums[column] * sums[column] / rows : 0));
        }
    }
    const auto meanOf = [whole = tokens * std::accumulate(squares.begin(), squares.end(), 0.0)](double sum) {
        const auto mean = static_cast<float>(sum / whole);
        return std::isfinite(mean) ? std::max(mean, 0.0F) : 0;
    };
    return {meanOf(noise[0]), meanOf(noise[1])};
}

} // namespace

CaptureRecord& LayerSketches::blankRecord()
{
    return m_heldRecords == m_records.size() ? m_records.emplace_back() : m_records[m_heldRecords];
}

std::optional<size_t> LayerSketches::tensorNamed(std::string_view name) const
{
    const Tensor* tensor = m_source.find(printable(name));
    return tensor ? std::optional(m_source.indexOf(*tensor)) : std::nullopt;
}

LayerSketches::Input* LayerSketches::addInput(size_t tensor, Routing routing)
{
    const Tensor& read = m_source.tensors().at(tensor);
    const size_t columns = read.extents.columns;
    if (m_byTensor.contains(tensor) || !read.isDecodable() || columns > kMostCalibratedColumns)
        return nullptr;
    const auto sketchOf = [&](size_t directions) {
        return Sketch(columns, std::min(directions, roundUp(columns, kDirectionsMultiple)));
    };
    Input& input = m_inputs.emplace_back(Input{routing, {tensor}});
    if (routing != Routing::None)
        input.sketches.assign(read.experts, sketchOf(routing == Routing::Own ? kExpertDirections : 0));
    if (routing != Routing::Own)
        input.sketches.push_back(sketchOf(kDirections));
    return m_byTensor[tensor] = &input;
}

void LayerSketches::share(size_t tensor, Input& input)
{
    const Tensor& first = m_source.tensors()[input.tensors.front()];
    const Tensor& other = m_source.tensors().at(tensor);
    const bool fits =
        other.isDecodable() && other.extents.columns == first.extents.columns && other.experts == first.experts;
    if (fits && m_byTensor.try_emplace(tensor, &input).second)
        input.tensors.push_back(tensor);
}

void LayerSketches::route(const CaptureRecord& record, size_t tensor, size_t threads)
{
    const Tensor& read = m_source.tensors()[tensor];
    const size_t picksPerRow = record.rows > 0 ? record.picks.size() / record.rows : 0;
    const auto isExpert = [&](int32_t pick) { return pick >= 0 && std::cmp_less(pick, read.experts); };
    if (record.rows == 0 || record.columns != read.extents.columns || !std::ranges::all_of(record.picks, isExpert))
        return;
    const Routing routing = picksPerRow == 0 ? Routing::None : picksPerRow > 1 ? Routing::Shared : Routing::Own;
    addInput(tensor, routing);
    const auto found = m_byTensor.find(tensor);
    if (found == m_byTensor.end() || found->second->tensors.front() != tensor || found->second->routing != routing)
        return;
    std::vector<Sketch>& sketches = found->second->sketches;
    // A sketch takes one record at a time, so that its sums do not depend on where a run was stopped.
    if (std::ranges::any_of(sketches, [&](Sketch& sketch) { return m_work.contains(&sketch); }))
        sketchHeldRows(threads);
    for (size_t row = 0; row < record.rows; ++row) {
        const float* values = record.values + row * record.columns;
        if (!(largestMagnitude(values, record.columns) <= kLargestInput)) {
            m_overflowed.insert(tensor);
            continue;
        }
        for (const int32_t pick : std::span(record.picks).subspan(row * picksPerRow, picksPerRow))
            m_work[&sketches[static_cast<size_t>(pick)]].rows.push_back(values);
        if (routing != Routing::Own)
            m_work[&sketches.back()].rows.push_back(values);
    }
}

void LayerSketches::accept(size_t threads)
{
    const CaptureRecord& record = m_records.at(m_heldRecords);
    if (record.kind == CaptureRecord::Kind::Ranges) {
        for (size_t row = 0, start = 0; record.columns == 2 && row < record.rows && start < record.text.size(); ++row) {
            const std::string key = &record.text[start];
            m_ranges[key].add(record.values[2 * row], record.values[2 * row + 1]);
            start += key.size() + 1;
        }
    } else if (record.kind == CaptureRecord::Kind::Same) {
        const std::string_view names = record.text;
        const size_t cut = std::min(names.find('\0'), names.size());
        const auto tensor = tensorNamed(names.substr(0, cut));
        const auto owner =
            m_byTensor.find(tensorNamed(names.substr(std::min(cut + 1, names.size()))).value_or(SIZE_MAX));
        if (tensor && owner != m_byTensor.end())
            share(*tensor, *owner->second);
    } else if (const auto tensor = tensorNamed(record.text)) {
        route(record, *tensor, threads);
        ++m_heldRecords;
        m_heldBytes += record.rows * record.columns * sizeof(float);
        if (m_heldBytes >= kMostHeldBytes)
            settle(threads);
    }
}

void LayerSketches::sketchHeldRows(size_t threads)
{
    std::vector<std::pair<Sketch*, Work*>> sketches;
    std::vector<std::pair<size_t, size_t>> bands;
    for (auto& [sketch, work] : m_work) {
        for (size_t band = 0; band * Sketch::kBandColumns < sketch->columns(); ++band)
            bands.emplace_back(sketches.size(), band);
        sketches.emplace_back(sketch, &work);
    }
    const Task unstoppable{threads};
    parallelFor(unstoppable, sketches.size(), [&](size_t job, size_t) {
        const auto [sketch, work] = sketches[job];
        work->folded = sketch->fold(work->rows);
    });
    parallelFor(unstoppable, bands.size(), [&](size_t job, size_t) {
        const auto [sketch, work] = sketches[bands[job].first];
        sketch->add(work->rows, work->folded, bands[job].second);
    });
    m_work.clear();
}

void LayerSketches::settle(size_t threads)
{
    sketchHeldRows(threads);
    m_heldRecords = 0;
    m_heldBytes = 0;
}

double LayerSketches::fedShare() const
{
    double least = m_inputs.empty() ? 0 : 1;
    for (const Input& input : m_inputs) {
        for (const Sketch& sketch : input.sketches) {
            const bool isExpert = input.routing == Routing::Own || sketch.directions() == 0;
            least = std::min(
                least,
                sketch.tokens()
                    / (kAmpleTokensPerDirection * static_cast<double>(isExpert ? kExpertDirections : kDirections)));
        }
    }
    return least;
}

std::vector<std::string> LayerSketches::notes() const
{
    std::vector<std::string> ids;
    ids.reserve(m_overflowed.size());
    for (const size_t tensor : m_overflowed)
        ids.push_back(m_source.tensors()[tensor].id);
    if (ids.empty())
        return {};
    return {fmt::format("The model gave NaN or huge values as inputs to {}; those tokens were left out there.",
                        listOf(ids))};
}

std::vector<CalibratedInput> LayerSketches::finish(const Task& task)
{
    m_records.clear();
    std::vector<CalibratedInput> finished(m_inputs.size());
    parallelFor(task, m_inputs.size(), [&](size_t number, size_t) {
        const Input input = std::move(m_inputs[number]);
        CalibratedInput& out = finished[number];
        for (const size_t tensor : input.tensors) {
            out.tensors.push_back(&m_source.tensors()[tensor]);
            out.roundingNoise.push_back(roundingNoiseOf(*out.tensors.back(), input.sketches));
        }
        out.directions = input.sketches.back().directions();
        for (const Sketch& sketch : input.sketches) {
            if (sketch.directions() > 0)
                out.factors += packFactors(sketch.factors(), sketch.directions());
            if (input.routing == Routing::Shared && sketch.directions() > 0)
                continue;
            out.counts.push_back(static_cast<float>(sketch.tokens()));
            std::ranges::transform(sketch.squares(), std::back_inserter(out.sums),
                                   [](double sum) { return static_cast<float>(sum); });
        }
    });
    std::erase_if(finished, [](const CalibratedInput& input) { return *std::ranges::max_element(input.counts) == 0; });
    return finished;
}

} // namespace tierscope
