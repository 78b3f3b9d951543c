#include "planning/plan_file.h"

#include "base/error.h"
#include "base/text.h"
#include "planning/rules.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <set>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanFormat = "tierscope-plan";

/// Relative where the two share a folder below the root, so that a plan can move with its model.
std::string pathFromPlan(const fs::path& target, const fs::path& plan)
{
    const fs::path from = fs::weakly_canonical(fs::absolute(plan).parent_path());
    // The last step stays as given: in a Hugging Face cache it is a link to a file with no usable name.
    const fs::path absolute = fs::absolute(target);
    const fs::path to = (fs::weakly_canonical(absolute.parent_path()) / absolute.filename()).lexically_normal();
    const bool related = std::distance(from.begin(), std::ranges::mismatch(from, to).in1) > 1;
    return (related ? to.lexically_relative(from) : to).generic_string();
}

PlanFile::NamedRule readRule(const nlohmann::json& json, const fs::path& path)
{
    const JsonFields fields(path);
    const std::string role = fields.text(json, "role");
    Rule rule{fields.text(json, "glob"), roleNamed(role)};
    if (!rule.role && !role.empty())
        failOn(path, fmt::format("a rule names the unknown role \"{}\"", role));
    const nlohmann::json layers = fields.get(json, "layers", nlohmann::json::array());
    if (layers.size() == 2 && layers[0].is_number_unsigned() && layers[1].is_number_unsigned())
        rule.layers = {layers[0].get<int>(), layers[1].get<int>()};
    else if (!layers.empty())
        failOn(path, "a rule's \"layers\" must be two whole numbers, the first and the last");
    return {rule, fields.text(json, "tier")};
}

/// What a plan and its snapshots have in common.
void readMix(const nlohmann::json& root, PlanFile& file)
{
    const fs::path& path = file.path;
    const JsonFields fields(path);
    const auto emptyObject = nlohmann::json::object();
    const nlohmann::json options = fields.get(root, "options", emptyObject);
    file.preset = fields.text(root, "preset");
    for (const Option* option : allOptions()) {
        const nlohmann::json value = options.value(option->key, nlohmann::json());
        if (value.is_null())
            continue;
        const auto choice = option->findChoice(value.is_number()       ? fmt::format("{:g}", value.get<double>())
                                                   : value.is_string() ? value.get<std::string>()
                                                                       : "");
        if (!choice)
            failOn(path,
                   fmt::format("the {} is {}, and must be one of {}", lowerCase(option->label), value.dump(),
                               fmt::join(option->choices, ", ")));
        file.options.emplace_back(option, *choice);
    }
    file.importance = fields.path(options, "imatrix");

    const nlohmann::json pinnedList = fields.get(root, "pinned", nlohmann::json::array());
    const std::set<nlohmann::json> pinned(pinnedList.begin(), pinnedList.end());
    const nlohmann::json tensors = fields.get(root, "tensors", emptyObject);
    for (const auto& [id, tier] : tensors.items())
        file.tensors.push_back({id, fields.text(tensors, id), pinned.contains(id)});
    for (const nlohmann::json& rule : fields.get(root, "rules", nlohmann::json::array()))
        file.rules.push_back(readRule(rule, path));
}

void writeMix(const Model& model, const Plan& plan, const fs::path& path, Json& root)
{
    // Built as a vector: inserting into ordered JSON searches all that is there.
    std::vector<std::pair<const std::string, Json>> tensors;
    Json pinned = Json::array();
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        const auto [tier, isPinned] = plan.tensors[index];
        // Null says that a tensor is left alone on purpose, which matters when the plan is applied to another model.
        if (tier || isPinned || model.tensors()[index].isAdjustable())
            tensors.emplace_back(model.tensors()[index].id, tier ? Json(tier->name) : Json());
        if (isPinned)
            pinned.push_back(model.tensors()[index].id);
    }
    const Importance* importance = plan.options.importance.get();
    root["preset"] = plan.preset.empty() ? Json() : Json(plan.preset);
    for (const Option* option : allOptions()) {
        const std::string& value = option->valueIn(plan.options);
        root["options"][option->key] = option->unit.empty() ? Json(value) : Json::parse(value);
    }
    root["options"]["imatrix"] = importance ? Json(pathFromPlan(importance->file()->location(), path)) : Json();
    root["tensors"] = Json::object_t(tensors.begin(), tensors.end());
    root["pinned"] = pinned;
    for (const Rule& rule : plan.rules) {
        Json& entry =
            root["rules"].emplace_back(rule.role ? Json{{"role", roleName(*rule.role)}} : Json{{"glob", rule.glob}});
        if (rule.layers)
            entry["layers"] = *rule.layers;
        entry["tier"] = rule.tier->name;
    }
}

/// Tensors that only this model has, such as those of deeper layers, follow the plan's rules or else its preset.
Skips extendToUnnamed(const Model& model, const PlanFile& file, Plan& plan)
{
    Plan extended = emptyPlan(model);
    extended.options = plan.options;
    if (const auto preset = std::ranges::find(model.target().presets(), plan.preset, &Preset::name);
        preset != model.target().presets().end())
        applyPreset(model, *preset, extended);
    applyRules(model, plan.rules, extended);
    std::set<std::string_view> named;
    for (const PlanFile::Entry& entry : file.tensors)
        named.insert(entry.id);
    Skips skips;
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const Tensor& tensor = model.tensors()[index]; tensor.isAdjustable() && !named.contains(tensor.id)) {
            plan.tensors[index] = extended.tensors[index];
            skips.push_back(
                {tensor.id,
                 fmt::format("is in the model but not in the plan, so it {}",
                             plan.tensors[index].tier ? "follows the plan's rules and preset" : "is left alone")});
        }
    }
    return skips;
}

} // namespace

bool looksLikePlan(const fs::path& path)
{
    try {
        const std::string head = std::string(trimmed(decodeText(LocalFile(path).head(256))));
        return head.find('\0') == std::string::npos && (head.starts_with('{') || head.starts_with('/'));
    } catch (const Error&) {
        return false;
    }
}

PlanFile readPlanFile(const fs::path& path)
{
    const nlohmann::json root = readVersionedFile(path, kPlanFormat, kPlanFormatVersion, "plan");
    const JsonFields fields(path);
    if (!root.contains("tensors"))
        failOn(path, "this plan has no \"tensors\"");

    const nlohmann::json model = fields.get(root, "model", nlohmann::json::object());
    PlanFile file{path, fields.path(model, "path"), std::string(trimmed(fields.text(model, "format")))};
    readMix(root, file);
    if (const nlohmann::json count = fields.get(model, "tensors", -1); count.is_number_unsigned())
        file.tensorCount = count.get<size_t>();
    file.sensitivities = fields.path(root, "sensitivity");
    for (const nlohmann::json& snapshot : fields.get(root, "snapshots", nlohmann::json::array())) {
        PlanFile part{path, file.model, file.format};
        part.name = printable(fields.text(snapshot, "name"));
        readMix(snapshot, part);
        file.snapshots.push_back(std::move(part));
    }
    return file;
}

Skips applyPlanFile(const Model& model, const PlanFile& file, Plan& plan)
{
    if (!file.format.empty() && !equalsIgnoringCase(file.format, model.format().name()))
        failOn(file.path,
               fmt::format("this plan is for the format {}, and {} is {}", file.format, model.source().name(),
                           model.format().name()));
    const auto tierFor = [&](const std::string& name, const std::string& owner) {
        try {
            return &model.format().tierNamed(trimmed(name));
        } catch (const UsageError& error) {
            throw Error(fmt::format("{}: {}: {}", printable(file.path.string()), owner, error.what()));
        }
    };
    Plan loaded = emptyPlan(model);
    loaded.preset = file.preset;
    loaded.options.importance = plan.options.importance;
    chooseOptions(model, file.options, loaded.options);
    Skips skips;
    for (const PlanFile::Entry& entry : file.tensors) {
        if (const Tensor* tensor = model.source().find(entry.id))
            loaded.tensors[model.indexOf(*tensor)] = {
                entry.tier.empty() ? nullptr : tierFor(entry.tier, "tensor " + entry.id), entry.pinned};
        else
            skips.push_back({printable(entry.id), "is in the plan but not in the model"});
    }
    for (const PlanFile::NamedRule& named : file.rules)
        loaded.rules.emplace_back(named.rule).tier =
            tierFor(named.tier, fmt::format("rule {}", loaded.rules.size() + 1));
    if (!skips.empty() && skips.size() == file.tensors.size())
        failOn(file.path, fmt::format("none of this plan's tensors is in {}", model.source().name()));
    const bool isForAnother = file.tensorCount && (!skips.empty() || file.tensorCount != model.tensors().size());
    std::ranges::move(applyOptions(model, loaded.options, loaded), std::back_inserter(skips));
    if (isForAnother)
        std::ranges::move(extendToUnnamed(model, file, loaded), std::back_inserter(skips));
    plan = std::move(loaded);
    return skips;
}

void refuseSource(const Model& model, const Plan& plan, const fs::path& path)
{
    std::vector<InputFilePtr> inputs = model.source().files();
    std::ranges::copy(model.source().companions(), std::back_inserter(inputs));
    if (plan.options.importance)
        inputs.push_back(plan.options.importance->file());
    for (const InputFilePtr& input : inputs) {
        if (input->isAt(path))
            failOn(path, fmt::format("this is the source file {}, which is never written to", input->name()));
    }
}

void writePlanFile(const Model& model, const Plan& plan, const fs::path& path, const std::vector<Snapshot>& snapshots,
                   const fs::path& sensitivities)
{
    refuseSource(model, plan, path);
    refuseOtherKind(path, kPlanFormat, "plan");

    Json root{{"format", kPlanFormat},
              {"version", kPlanFormatVersion},
              {"model",
               {{"path", pathFromPlan(model.source().path(), path)},
                {"format", model.format().key()},
                {"tensors", model.tensors().size()}}}};
    if (!sensitivities.empty())
        root["sensitivity"] = pathFromPlan(sensitivities, path);
    writeMix(model, plan, path, root);
    for (const Snapshot& snapshot : snapshots)
        writeMix(model, snapshot.plan, path, root["snapshots"].emplace_back(Json{{"name", snapshot.name}}));
    writeWholeFile(path, jsonText(root));
}

} // namespace tierscope
