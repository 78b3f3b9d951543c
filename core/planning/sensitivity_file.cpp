#include "planning/sensitivity_file.h"

#include "base/text.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

Sensitivities::Entry readSensitivity(const nlohmann::json& json, const std::string& id, const Format& format,
                                     const std::filesystem::path& path, JsonFields& fields)
{
    fields.expectKeys(json, "a tensor", {"together", "probes"});
    Sensitivities::Entry entry{
        .together = static_cast<size_t>(std::clamp(fields.get(json, "together", 1).get<double>(), 1., 1e9))};
    for (const nlohmann::json& item : fields.list(json, "probes")) {
        fields.expectKeys(item, "a probe", {"tier", "error", "damage"});
        const Probe probe{format.findTier(trimmed(fields.text(item, "tier"))),
                          fields.get(item, "error", 0).get<double>(), fields.get(item, "damage", 0).get<double>()};
        const auto isSane = [](double figure) { return figure >= 1e-60 && figure <= 1e60; };
        if (!isSane(probe.error) || !isSane(probe.damage))
            failOn(path, fmt::format(R"(each probe of tensor {} needs an "error" and a "damage" above zero)", id));
        entry.probes.push_back(probe);
    }
    if (entry.probes.empty())
        failOn(path, fmt::format(R"(tensor {} has no "probes")", id));
    std::ranges::stable_sort(entry.probes, {}, &Probe::error);
    return entry;
}

} // namespace

Sensitivities readSensitivityFile(const std::filesystem::path& path, const Model& model)
{
    const nlohmann::json root =
        readVersionedFile(path, kSensitivityFormat, kSensitivityFormatVersion, "sensitivity file");
    JsonFields fields(path);
    const nlohmann::json& measured = fields.object(root, "model");
    fields.expectKeys(
        root, "a sensitivity file",
        {"format", "version", "model", "metric", "workload", "imatrix", "calibration", "thorough", "runs", "tensors"});
    fields.expectKeys(measured, "its model", {"name", "format", "weights"});
    const std::string modelName = model.source().name();
    if (const std::string stated(trimmed(fields.text(measured, "format")));
        !stated.empty() && !equalsIgnoringCase(stated, model.format().name()))
        failOn(path,
               fmt::format("these sensitivities are for the format {}, and {} is {}", stated, modelName,
                           model.format().name()));

    Sensitivities result{.path = path,
                         .tensors = std::vector<Sensitivities::Entry>(model.tensors().size()),
                         .metric = printable(trimmed(fields.text(root, "metric", "damage"))),
                         .workload = printable(trimmed(fields.text(root, "workload"))),
                         .importance = printable(trimmed(fields.text(root, "imatrix"))),
                         .isThorough = fields.get(root, "thorough", false).get<bool>(),
                         .runs = static_cast<size_t>(std::clamp(fields.get(root, "runs", 0).get<double>(), 0., 1e9))};
    if (const std::string calibration = printable(trimmed(fields.text(root, "calibration"))); !calibration.empty()) {
        result.importance = calibration;
        result.isCalibrated = true;
    }
    std::vector<std::string> strangers;
    const nlohmann::json& tensors = fields.object(root, "tensors");
    if (tensors.empty())
        failOn(path, R"(this sensitivity file has no "tensors")");
    for (const auto& [id, entry] : tensors.items()) {
        if (const Tensor* tensor = model.source().find(id))
            result.tensors[model.indexOf(*tensor)] = readSensitivity(entry, id, model.format(), path, fields);
        else
            strangers.push_back(printable(id));
    }
    if (strangers.size() == tensors.size())
        failOn(path, fmt::format("none of this file's tensors is in {}", modelName));
    if (const std::string name = fields.text(measured, "name"); !strangers.empty()
        || (!name.empty() && printable(name) != modelName)
        || fields.get(measured, "weights", model.source().mainWeights()) != model.source().mainWeights())
        result.notes.push_back(fmt::format("The sensitivities were measured on another model, {}{}{}.",
                                           printable(fields.text(measured, "name")),
                                           strangers.empty() ? "" : ", which also has ", listOf(strangers)));
    append(result.notes, notesOnFile(path, fields.unknownKeys()));
    return result;
}

std::string sensitivitiesAsJson(const Model& model, const Sensitivities& sensitivities)
{
    // Built as a vector: inserting into ordered JSON searches all that is there.
    std::vector<std::pair<const std::string, Json>> tensors;
    for (const size_t index : readingOrder(model.tensors())) {
        const Sensitivities::Entry& entry = sensitivities.tensors[index];
        Json probes = Json::array();
        for (const Probe& probe : entry.probes)
            probes.push_back({{"tier", probe.tier ? Json(probe.tier->name) : Json()},
                              {"error", probe.error},
                              {"damage", probe.damage}});
        if (!probes.empty())
            tensors.emplace_back(model.tensors()[index].id, Json{{"together", entry.together}, {"probes", probes}});
    }
    Json root{{"format", kSensitivityFormat},
              {"version", kSensitivityFormatVersion},
              {"model",
               {{"name", model.source().name()},
                {"format", model.format().key()},
                {"weights", model.source().mainWeights()}}},
              {"metric", sensitivities.metric},
              {"workload", sensitivities.workload},
              {"imatrix", nullptr}};
    if (!sensitivities.importance.empty())
        root[sensitivities.isCalibrated ? "calibration" : "imatrix"] = sensitivities.importance;
    root["thorough"] = sensitivities.isThorough;
    root["runs"] = sensitivities.runs;
    root["tensors"] = Json::object_t(tensors.begin(), tensors.end());
    return jsonText(root);
}

} // namespace tierscope
