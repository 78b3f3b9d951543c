#include "report/matrix_report.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "report/text_table.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

namespace tierscope {
namespace {

/// Calls `visit(key, value)` for each figure that the cell has.
template <typename Visit>
void visitCell(const MatrixReport& report, size_t index, const Tier& tier, const TensorFigures& figures, Visit visit)
{
    const Model& model = report.model;
    const Tensor& tensor = model.tensors()[index];
    const Cell& cell = figures.cells[model.indexOf(tier)];
    if (cell.offer.isAvailable()) {
        visit("bytes", cell.offer.bytes);
        visit("bpw", bitsPerWeight(cell.offer.bytes, tensor.weights()));
        if (model.target().traits().mayExpandAtLoad)
            visit("expands_at_load", cell.offer.expandsAtLoad);
    } else {
        visit("unavailable", cell.offer.unavailable);
    }
    if (const auto& measured = cell.measurement) {
        visit("mse", measured->mse);
        visit("relative_error", measured->relativeError);
        visit("snr_db", measured->snr());
        visit("max_error", measured->largestError);
        if (!std::isnan(measured->weightedError))
            visit("weighted_error", measured->weightedError);
        if (!std::isnan(measured->outputError))
            visit("output_error", measured->outputError);
        if (!std::isnan(measured->outputError))
            visit("input_rounding_error", measured->roundingError());
        visit("sparsity", measured->sparsity);
        if (report.damage && tensor.isAdjustable())
            visit("predicted_damage", report.damage->damageOf(index, tier, *measured));
        visit("exact", measured->exact);
        if (measured->isRough)
            visit("rough", true);
    }
}

template <typename Value>
void appendCsvValue(std::string& field, const Value& value)
{
    if constexpr (std::is_same_v<Value, std::string>)
        field += csvField(value);
    else if constexpr (std::is_integral_v<Value>)
        field += fmt::to_string(value);
    else if (std::isfinite(value))
        field += Json(value).dump();
}

Json tensorAsJson(const MatrixReport& report, const OperatorGraph& graph, size_t index)
{
    const Tensor& tensor = report.model.tensors()[index];
    const TensorFigures figures = report.figuresOf(index);
    Json json{{"id", tensor.id},
              {"name", tensor.name},
              {"label", tensor.label},
              {"role", roleName(tensor.role)},
              {"layer", tensor.layer < 0 ? Json() : Json(tensor.layer)},
              {"operators", graph.operatorsOf(index)},
              {"shape", tensor.shape},
              {"weights", tensor.weights()},
              {"type", tensor.type},
              {"bytes", tensor.bytes},
              {"bpw", bitsPerWeight(tensor.bytes, tensor.weights())}};
    if (figures.statistics)
        json["non_finite"] = figures.statistics->nonFinite;
    // Ordered JSON copies its members whenever it grows.
    const auto objectFor = [](size_t members) {
        Json::object_t object;
        object.reserve(members);
        return object;
    };
    Json& cells = json["tiers"] = objectFor(report.tiers.size());
    for (const Tier* tier : report.tiers) {
        Json& cell = cells[tier->name] = objectFor(14);
        visitCell(report, index, *tier, figures, [&](std::string_view key, const auto& value) { cell[key] = value; });
    }
    return json;
}

std::string cellAsText(const Tier& tier, const Cell& cell, bool isCalibrated)
{
    if (!cell.measurement)
        return "-";
    std::string text = std::string(cell.measurement->mark()) + formatError(cell.measurement->mse);
    if (isCalibrated && !std::isnan(cell.measurement->outputError))
        text += fmt::format(" [{:.2g}%]", 100 * cell.measurement->outputError);
    if (tier.showsSparsity && std::isfinite(cell.measurement->sparsity))
        text += fmt::format(" {:2.0f}%", 100 * cell.measurement->sparsity);
    return cell.offer.isAvailable() ? text : "(" + text + ")";
}

} // namespace

std::string summaryOf(const Model& model)
{
    return fmt::format("{}: {}, {}, {} weights, {}", model.source().name(), model.format().name(),
                       countOf(model.tensors().size(), "tensor"), formatCount(model.source().weights()),
                       formatBytes(totalSize(model.source().files())));
}

TensorFigures MatrixReport::figuresOf(size_t tensor) const
{
    throwIfStopped(StopScope::current());
    return figures.empty() ? findFigures(tensor) : figures[tensor];
}

std::string MatrixReport::asText() const
{
    std::vector<TextRow> table{{"Tensor", "Shape", "Type", "Size"}, {"", "", "", ""}};
    for (const Tier* tier : tiers) {
        table[0].emplace_back(tier->name);
        table[1].push_back(formatBits(tier->nominalBits(blockSize)) + " bits");
    }
    size_t fixed = 0;
    uint64_t fixedBytes = 0;
    for (const size_t index : readingOrder(model.tensors())) {
        const Tensor& tensor = model.tensors()[index];
        if (!tensor.isListed()) {
            ++fixed;
            fixedBytes += tensor.bytes;
            continue;
        }
        TextRow& line = table.emplace_back(
            TextRow{tensor.label, formatShape(tensor.shape), tensor.type, formatBytes(tensor.bytes)});
        line.reserve(table.front().size());
        const TensorFigures found = figuresOf(index);
        for (const Tier* tier : tiers)
            line.push_back(cellAsText(*tier, found.cells[model.indexOf(*tier)], isCalibrated));
    }
    std::string text = summaryOf(model) + "\n\n" + alignedTable(table, "lrlr");
    if (fixed > 0)
        text += fmt::format("and {} ({}) that stay as they are, such as norms and biases\n", countOf(fixed, "tensor"),
                            formatBytes(fixedBytes));
    text += "\nCells are mean squared errors, with ternary's share of zeros. ~ is an estimate; - and (...) cannot be "
            "stored, and --json says why.\n";
    if (model.source().isSampled())
        text += "≈ is a rougher estimate, from the few rows that were read; --exact reads them all.\n";
    if (isCalibrated)
        text += fmt::format("[...] is the output error. {}\n", kWhyMseRises);
    for (const std::string& note : notes)
        text += note + "\n";
    return text;
}

void MatrixReport::writeJson(std::ostream& out) const
{
    Json head{{"format", model.format().key()},
              {"bytes", totalSize(model.source().files())},
              {"notes", notes},
              {"metadata", Json::array()}};
    for (const MetadataEntry& entry : model.source().metadata())
        head["metadata"].push_back({{"key", entry.key}, {"value", entry.value}});
    if (const auto fetched = model.source().fetchedBytes())
        head["fetched_bytes"] = *fetched;
    const OperatorGraph graph = model.source().operatorGraph();
    writeJsonWithList(out, head, "tensors", model.tensors().size(),
                      [&](size_t index) { return tensorAsJson(*this, graph, index); });
}

void MatrixReport::writeCsv(std::ostream& out) const
{
    std::vector<std::string_view> keys{"bytes",          "bpw",      "mse",   "relative_error", "snr_db", "max_error",
                                       "weighted_error", "sparsity", "exact", "unavailable"};
    if (damage)
        keys.emplace_back("predicted_damage");
    if (isCalibrated)
        keys.emplace_back("output_error");
    if (model.source().isSampled())
        keys.emplace_back("rough");
    if (isCalibrated)
        keys.emplace_back("input_rounding_error");
    out << fmt::format("id,name,shape,weights,type,tier,{}\n", fmt::join(keys, ","));
    std::vector<std::string> fields(keys.size());
    for (size_t index = 0; index < model.tensors().size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        const TensorFigures found = figuresOf(index);
        const std::string start = fmt::format("{},{},{},{},{},", csvField(tensor.id), csvField(tensor.name),
                                              fmt::join(tensor.shape, "x"), tensor.weights(), tensor.type);
        std::string lines;
        for (const Tier* tier : tiers) {
            visitCell(*this, index, *tier, found, [&](std::string_view key, const auto& value) {
                if (const auto column = std::ranges::find(keys, key); column != keys.end())
                    appendCsvValue(fields[static_cast<size_t>(column - keys.begin())], value);
            });
            lines.append(start).append(tier->name);
            for (std::string& field : fields) {
                lines.append(1, ',').append(field);
                field.clear();
            }
            lines += '\n';
        }
        out << lines;
    }
}

std::string MatrixReport::asJson() const
{
    std::ostringstream out;
    writeJson(out);
    return std::move(out).str();
}

std::string MatrixReport::asCsv() const
{
    std::ostringstream out;
    writeCsv(out);
    return std::move(out).str();
}

} // namespace tierscope
