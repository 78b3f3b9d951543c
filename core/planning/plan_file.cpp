#include "planning/plan_file.h"

#include "base/error.h"
#include "base/text.h"
#include "model/layout_writer.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "platform/output_file.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanFormat = "tierscope-plan";
constexpr size_t kMostRules = 100'000;
constexpr size_t kMostSnapshots = 10'000;

/// Relative where the two share a folder below the root, so that a plan can move with its model.
std::string pathFromPlan(const fs::path& target, const fs::path& plan)
{
    if (isOnHub(target))
        return target.string();
    const fs::path from = fs::weakly_canonical(fs::absolute(plan).parent_path());
    // The last step stays as given: in a Hugging Face cache it is a link to a file with no usable name.
    const fs::path absolute = fs::absolute(target);
    const fs::path to = (fs::weakly_canonical(absolute.parent_path()) / absolute.filename()).lexically_normal();
    const bool related = std::distance(from.begin(), std::ranges::mismatch(from, to).in1) > 1;
    const fs::path path = related ? to.lexically_relative(from) : to;
    return (isOnHub(path) ? "." / path : path).generic_string();
}

PlanFile::NamedRule readRule(const nlohmann::json& json, PlanFile& file, JsonFields& fields)
{
    fields.expectKeys(json, "a rule", {"glob", "role", "layers", "tier"});
    const std::string role(trimmed(fields.text(json, "role")));
    // With layers and nothing else, it is for all their tensors. A misspelt "glob" must not widen it so.
    const bool isForLayers = json.size() == 2 && json.contains("layers");
    Rule rule{fields.text(json, "glob", isForLayers ? "*" : ""), roleNamed(role)};
    if (!rule.role && !role.empty()) {
        std::vector<std::string_view> roles;
        roles.reserve(kRoleCount);
        for (size_t number = 0; number < kRoleCount; ++number)
            roles.push_back(roleName(static_cast<Role>(number)));
        failOn(
            file.path,
            fmt::format(R"(a rule names the unknown role "{}"; the roles are "{}")", role, fmt::join(roles, "\", \"")));
    }
    if (rule.role && !rule.glob.empty())
        file.remarks.push_back(
            fmt::format(R"(rule {} has a "role", so its "glob" is passed over)", file.rules.size() + 1));
    const nlohmann::json& layers = fields.list(json, "layers");
    const auto layerAt = [&](size_t end) {
        return static_cast<int>(std::min<uint64_t>(layers[end].get<uint64_t>(), INT_MAX));
    };
    if (layers.size() == 2 && layers[0].is_number_unsigned() && layers[1].is_number_unsigned())
        rule.layers = {layerAt(0), layerAt(1)};
    else if (!layers.empty())
        failOn(file.path, "a rule's \"layers\" must be two whole numbers, the first and the last");
    return {rule, fields.text(json, "tier")};
}

uint64_t wholeNumberIn(const nlohmann::json& json, const char* key, const JsonFields& fields)
{
    return static_cast<uint64_t>(std::clamp(fields.get(json, key, 0).get<double>(), 0.0, 1e18));
}

Json placementAsJson(const Placement& placement)
{
    Json byFit = Json::array();
    if (placement.fitSetsExperts)
        byFit.push_back("cpu_experts");
    if (placement.fitSetsHeadroom)
        byFit.push_back("headroom");
    return {{"context", placement.contextTokens},
            {"kv_cache", placement.cacheTypeName()},
            {"experts_on_cpu", placement.cpuExperts >= kAllLayers},
            {"cpu_experts", placement.cpuExperts},
            {"headroom", placement.headroom},
            {"fit_sets", byFit}};
}

Placement readPlacement(const nlohmann::json& json, const fs::path& path, JsonFields& fields)
{
    fields.expectKeys(json, "its placement",
                      {"context", "kv_cache", "experts_on_cpu", "cpu_experts", "headroom", "fit_sets"});
    const auto tokens = fields.get(json, "context", kUsualContext).get<double>();
    if (tokens < 1 || tokens > kLongestContext)
        failOn(path, fmt::format(R"(its "context" is {:g}, and must be from 1 to {})", tokens, kLongestContext));
    const std::string type = lowerCase(trimmed(fields.text(json, "kv_cache", "f16")));
    const auto* found = std::ranges::find(kCacheTypeNames, type);
    if (found == kCacheTypeNames.end())
        failOn(path,
               fmt::format(R"(its "kv_cache" is "{}", and must be one of {})", type, fmt::join(kCacheTypeNames, ", ")));
    const bool hasAllOnCpu = fields.get(json, "experts_on_cpu", false).get<bool>();
    const nlohmann::json& byFit = fields.list(json, "fit_sets");
    const auto isByFit = [&](const char* key) {
        return !json.contains(key) || std::count(byFit.begin(), byFit.end(), key) > 0;
    };
    return {static_cast<uint64_t>(tokens),
            static_cast<CacheType>(found - kCacheTypeNames.begin()),
            hasAllOnCpu ? kAllLayers
                        : static_cast<int>(std::min<uint64_t>(wholeNumberIn(json, "cpu_experts", fields), kAllLayers)),
            wholeNumberIn(json, "headroom", fields),
            isByFit("cpu_experts") && (!hasAllOnCpu || json.contains("cpu_experts")),
            isByFit("headroom")};
}

Goal readGoal(const nlohmann::json& json, const fs::path& path, JsonFields& fields)
{
    fields.expectKeys(json, "its goal", {"kind", "bytes", "loss"});
    const auto* kind = std::ranges::find(kGoalNames, lowerCase(trimmed(fields.text(json, "kind", "download"))));
    const auto bytes = fields.get(json, "bytes", 0).get<double>();
    if (kind == kGoalNames.end() || bytes < 1 || bytes > 1e18)
        failOn(path, fmt::format(R"(its "goal" needs "bytes", and a "kind" of {})", fmt::join(kGoalNames, ", ")));
    const Goal goal{static_cast<Goal::Kind>(kind - kGoalNames.begin()), static_cast<uint64_t>(bytes),
                    fields.get(json, "loss", 0).get<double>()};
    if (goal.kind == Goal::Kind::Quality && !(goal.loss > 0))
        failOn(path, R"(its "goal" of quality needs a "loss" above 0)");
    return goal;
}

fs::path modelPathIn(const nlohmann::json& json, const fs::path& plan, const JsonFields& fields)
{
    const fs::path named = fields.text(json, "path");
    return isOnHub(named) && !nameIsTaken(plan.parent_path() / named) ? named : fields.path(json, "path");
}

ScoreRecord readScore(const nlohmann::json& json, const fs::path& path, const JsonFields& fields)
{
    const auto text = [&](const nlohmann::json& object, const char* key) {
        return printable(fields.text(object, key));
    };
    ScoreRecord record{text(json, "name"),
                       text(json, "mix"),
                       text(json, "model"),
                       text(json, "data"),
                       text(json, "description"),
                       std::min<size_t>(wholeNumberIn(json, "chunks", fields), 1 << 20),
                       wholeNumberIn(json, "bytes", fields),
                       text(json, "metric"),
                       fields.get(json, "damage", 0).get<double>()};
    for (const nlohmann::json& sample : fields.list(json, "samples")) {
        if (!sample.is_number())
            failOn(path, R"(a score's "samples" must be numbers)");
        record.samples.push_back(sample.get<double>());
    }
    for (const nlohmann::json& figure : fields.list(json, "figures", 100))
        record.figures.push_back({text(figure, "heading"), text(figure, "original"), text(figure, "value")});
    record.remarks = text(json, "remarks");
    return record;
}

Json scoreAsJson(const ScoreRecord& record)
{
    Json figures = Json::array();
    for (const auto& [heading, original, value] : record.figures)
        figures.push_back({{"heading", heading}, {"original", original}, {"value", value}});
    return {{"name", record.name},
            {"mix", record.mixKey},
            {"model", record.modelKey},
            {"data", record.dataKey},
            {"description", record.description},
            {"chunks", record.chunks},
            {"bytes", record.bytes},
            {"metric", record.metric},
            {"damage", record.damage},
            {"figures", figures},
            {"remarks", record.remarks},
            {"samples", record.samples}};
}

/// What a plan and its snapshots have in common.
void readMix(const nlohmann::json& root, PlanFile& file, JsonFields& fields)
{
    const fs::path& path = file.path;
    const nlohmann::json& options = fields.object(root, "options");
    std::vector<std::string_view> optionKeys{"imatrix", "calibration"};
    std::ranges::transform(allOptions(), std::back_inserter(optionKeys), &Option::key);
    fields.expectKeys(options, "its options", optionKeys);
    file.preset = trimmed(fields.text(root, "preset"));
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
    if (fs::path calibration = fields.path(options, "calibration"); !calibration.empty()) {
        if (!file.importance.empty())
            file.remarks.emplace_back(R"(it has a "calibration", so its "imatrix" is passed over)");
        file.importance = std::move(calibration);
        file.rounding = Rounding::Feedback;
    }

    if (const nlohmann::json& placement = fields.object(root, "placement"); !placement.empty())
        file.placement = readPlacement(placement, path, fields);
    if (const nlohmann::json& goal = fields.object(root, "goal"); !goal.empty())
        file.goal = readGoal(goal, path, fields);
    if (const auto split = fields.get(root, "split", 0).get<double>(); split == 0 || (split >= 1 && split <= 1e18))
        file.splitBytes = static_cast<uint64_t>(split);
    else
        failOn(path, R"(its "split" must be the most bytes in one file)");
    for (const nlohmann::json& id : fields.list(root, "pinned")) {
        if (id.is_string())
            file.pinned.insert(id.get<std::string>());
        else
            failOn(path, fmt::format(R"("pinned" must list tensors' ids, not a JSON {})", id.type_name()));
    }
    const nlohmann::json& tensors = fields.object(root, "tensors");
    for (const auto& [id, tier] : tensors.items())
        file.tensors.push_back({id, fields.text(tensors, id)});
    for (const nlohmann::json& rule : fields.list(root, "rules", kMostRules))
        file.rules.push_back(readRule(rule, file, fields));
}

/// Up to version 3, automatic activations were what is now called packed.
void migrateActivations(PlanFile& file)
{
    const Option* option = &activationsOption();
    std::erase(file.options, std::pair(option, static_cast<size_t>(Activations::Automatic)));
    file.options.emplace(file.options.begin(), option, static_cast<size_t>(Activations::Packed));
    std::ranges::for_each(file.snapshots, migrateActivations);
}

/// Where a plan that is being written finds its importance matrices and calibrations.
struct ImportancePlaces {
    fs::path plan;
    TransientFiles transient;

    std::vector<std::string> notes;

    std::string pathOf(const Importance& importance)
    {
        const InputFilePtr& file = importance.file();
        if (transient == TransientFiles::ReferTo || !importance.isTransient())
            return pathFromPlan(file->location(), plan);

        fs::path copy = plan.parent_path() / file->location().filename();
        for (int number = 2; nameIsTaken(copy) && checksumOf(LocalFile(copy)) != checksumOf(*file); ++number)
            copy.replace_filename(
                fmt::format("{}-{}{}", file->location().stem().string(), number, copy.extension().string()));
        if (!nameIsTaken(copy)) {
            writeCopy(file, copy);
            notes.push_back(fmt::format("The plan's {} is saved beside it as {}.", importance.noun(),
                                        printable(copy.filename().string())));
        }
        return pathFromPlan(copy, plan);
    }
};

void writeMix(const Model& model, const Plan& plan, ImportancePlaces& places, Json& root)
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
    root["options"]["imatrix"] = nullptr;
    if (importance)
        root["options"][importance->rounding() == Rounding::Feedback ? "calibration" : "imatrix"] =
            places.pathOf(*importance);
    if (plan.placement)
        root["placement"] = placementAsJson(*plan.placement);
    if (plan.goal)
        root["goal"] = {{"kind", kGoalNames.at(static_cast<size_t>(plan.goal->kind))}, {"bytes", plan.goal->bytes}};
    if (plan.goal && plan.goal->kind == Goal::Kind::Quality)
        root["goal"]["loss"] = plan.goal->loss;
    if (plan.splitBytes > 0)
        root["split"] = plan.splitBytes;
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

} // namespace

bool looksLikePlan(const fs::path& path)
{
    try {
        const std::string head = std::string(trimmed(decodeText(LocalFile(path).head(256))));
        return head.find('\0') == std::string::npos
            && (head.starts_with('{') || head.starts_with("//") || head.starts_with("/*"));
    } catch (const Error&) {
        return false;
    }
}

PlanFile readPlanFile(const fs::path& path)
{
    const nlohmann::json root = readVersionedFile(path, kPlanFormat, kPlanFormatVersion, "plan");
    JsonFields fields(path);
    const nlohmann::json& model = fields.object(root, "model");
    fields.expectKeys(root, "a plan",
                      {"format", "version", "model", "sensitivity", "preset", "options", "placement", "goal", "split",
                       "tensors", "pinned", "rules", "snapshots", "scores"});
    fields.expectKeys(model, "its model", {"path", "format", "tensors"});
    PlanFile file{path, modelPathIn(model, path, fields), std::string(trimmed(fields.text(model, "format")))};
    readMix(root, file, fields);
    if (!root.contains("tensors") && file.preset.empty() && file.rules.empty())
        failOn(path,
               R"(this plan has no "tensors", "preset" or "rules")"
                   + (fields.unknownKeys().empty() ? "" : ", and " + fields.unknownKeys().front()));
    if (const nlohmann::json count = fields.get(model, "tensors", -1); count.is_number_unsigned())
        file.tensorCount = count.get<size_t>();
    file.sensitivities = fields.path(root, "sensitivity");
    for (const nlohmann::json& snapshot : fields.list(root, "snapshots", kMostSnapshots)) {
        fields.expectKeys(
            snapshot, "a snapshot",
            {"name", "file", "preset", "options", "placement", "goal", "split", "tensors", "pinned", "rules"});
        PlanFile part{path, file.model, file.format};
        part.name = printable(fields.text(snapshot, "name"));
        if (const nlohmann::json& other = fields.object(snapshot, "file"); !other.empty())
            part.comparedFile = {modelPathIn(other, path, fields), wholeNumberIn(other, "bytes", fields),
                                 fields.text(other, "key")};
        readMix(snapshot, part, fields);
        file.snapshots.push_back(std::move(part));
    }
    for (const nlohmann::json& score : fields.list(root, "scores", kMostSnapshots))
        file.scores.push_back(readScore(score, path, fields));
    append(file.remarks, fields.unknownKeys());
    if (root["version"] < 4)
        migrateActivations(file);
    return file;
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

void checkPlanPath(const fs::path& path)
{
    refuseOtherKind(path, kPlanFormat, "plan");
    checkWritable(path);
}

std::vector<std::string> writePlanFile(const Model& model, const Plan& plan, const fs::path& path,
                                       const PlanExtras& extras, TransientFiles transient)
{
    refuseSource(model, plan, path);
    refuseOtherKind(path, kPlanFormat, "plan");

    Json root{{"format", kPlanFormat},
              {"version", kPlanFormatVersion},
              {"model",
               {{"path", pathFromPlan(model.source().path(), path)},
                {"format", model.format().key()},
                {"tensors", model.tensors().size()}}}};
    if (!extras.sensitivities.empty())
        root["sensitivity"] = pathFromPlan(extras.sensitivities, path);
    ImportancePlaces places{path, transient};
    writeMix(model, plan, places, root);
    for (const Snapshot& snapshot : extras.snapshots) {
        Json& entry = root["snapshots"].emplace_back(Json{{"name", snapshot.name}});
        if (const std::optional<Snapshot::File>& file = snapshot.file)
            entry["file"] = {{"path", pathFromPlan(file->path, path)}, {"bytes", file->bytes}, {"key", file->key}};
        writeMix(model, snapshot.plan, places, entry);
    }
    for (const ScoreRecord& record : extras.scores)
        root["scores"].push_back(scoreAsJson(record));

    writeWholeFile(path, jsonText(root));
    return places.notes;
}

} // namespace tierscope
