#include "report/matrix_report.h"

#include "base/text.h"
#include "report/text_table.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

const Cell& cellAt(const MatrixReport& report, size_t tensor, const Tier* tier)
{
    return report.figures[tensor].cells[report.model.indexOf(*tier)];
}

/// Non-finite numbers become null when the JSON is written.
Json cellAsJson(const MatrixReport& report, size_t index, const Tier& tier)
{
    const Model& model = report.model;
    const Tensor& tensor = model.tensors()[index];
    const Cell& cell = cellAt(report, index, &tier);
    Json json = Json::object();
    if (cell.offer.isAvailable()) {
        json["bytes"] = cell.offer.bytes;
        json["bpw"] = bitsPerWeight(cell.offer.bytes, tensor.weights());
        if (model.target().traits().mayExpandAtLoad)
            json["expands_at_load"] = cell.offer.expandsAtLoad;
    } else {
        json["unavailable"] = cell.offer.unavailable;
    }
    if (const auto& measured = cell.measurement) {
        json["mse"] = measured->mse;
        json["relative_error"] = measured->relativeError;
        json["snr_db"] = measured->snr();
        json["max_error"] = measured->largestError;
        if (!std::isnan(measured->weightedError))
            json["weighted_error"] = measured->weightedError;
        json["sparsity"] = measured->sparsity;
        if (report.damage && tensor.isAdjustable())
            json["predicted_damage"] = report.damage->damageOf(index, tier, *measured);
        json["exact"] = measured->exact;
    }
    return json;
}

std::string cellAsText(const Tier& tier, const Cell& cell)
{
    if (!cell.measurement)
        return "-";
    std::string text = (cell.measurement->exact ? "" : "~") + formatError(cell.measurement->mse);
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
        if (!tensor.isAdjustable() && tensor.isDecodable()) {
            ++fixed;
            fixedBytes += tensor.bytes;
            continue;
        }
        TextRow& line = table.emplace_back(
            TextRow{tensor.label, formatShape(tensor.shape), tensor.type, formatBytes(tensor.bytes)});
        for (const Tier* tier : tiers)
            line.push_back(cellAsText(*tier, cellAt(*this, index, tier)));
    }
    std::string text = summaryOf(model) + "\n\n" + alignedTable(table, "lrlr");
    if (fixed > 0)
        text += fmt::format("and {} ({}) that stay as floats, such as norms and biases\n", countOf(fixed, "tensor"),
                            formatBytes(fixedBytes));
    text += "\nCells are mean squared errors, with ternary's share of zeros. ~ is an estimate; - and (...) cannot be "
            "stored, and --json says why.\n";
    for (const std::string& note : notes)
        text += note + "\n";
    return text;
}

std::string MatrixReport::asJson() const
{
    Json tensors = Json::array();
    for (size_t index = 0; index < figures.size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        Json entry{{"id", tensor.id},
                   {"name", tensor.name},
                   {"label", tensor.label},
                   {"role", roleName(tensor.role)},
                   {"layer", tensor.layer < 0 ? Json() : Json(tensor.layer)},
                   {"shape", tensor.shape},
                   {"weights", tensor.weights()},
                   {"type", tensor.type},
                   {"bytes", tensor.bytes},
                   {"bpw", bitsPerWeight(tensor.bytes, tensor.weights())}};
        if (const auto& statistics = figures[index].statistics)
            entry["non_finite"] = statistics->nonFinite;
        Json cells = Json::object();
        for (const Tier* tier : tiers)
            cells[std::string(tier->name)] = cellAsJson(*this, index, *tier);
        entry["tiers"] = std::move(cells);
        tensors.push_back(std::move(entry));
    }
    Json metadata = Json::array();
    for (const MetadataEntry& entry : model.source().metadata())
        metadata.push_back({{"key", entry.key}, {"value", entry.value}});
    Json root{{"format", model.format().key()},
              {"bytes", totalSize(model.source().files())},
              {"notes", notes},
              {"metadata", metadata}};
    root["tensors"] = std::move(tensors);
    return jsonText(root);
}

std::string MatrixReport::asCsv() const
{
    std::vector keys{"bytes",          "bpw",      "mse",   "relative_error", "snr_db", "max_error",
                     "weighted_error", "sparsity", "exact", "unavailable"};
    if (damage)
        keys.push_back("predicted_damage");
    std::string text = fmt::format("id,name,shape,weights,type,tier,{}\n", fmt::join(keys, ","));
    for (size_t index = 0; index < figures.size(); ++index) {
        const Tensor& tensor = model.tensors()[index];
        for (const Tier* tier : tiers) {
            text += fmt::format("{},{},{},{},{},{}", csvField(tensor.id), csvField(tensor.name),
                                fmt::join(tensor.shape, "x"), tensor.weights(), tensor.type, tier->name);
            const Json cell = cellAsJson(*this, index, *tier);
            for (const char* key : keys) {
                const Json value = cell.value(key, Json());
                const std::string field = value.is_string() ? csvField(value.get<std::string>()) : value.dump();
                text += field == "null" ? "," : "," + field;
            }
            text += '\n';
        }
    }
    return text;
}

} // namespace tierscope
