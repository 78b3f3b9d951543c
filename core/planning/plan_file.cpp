#include "planning/plan_file.h"

#include "base/error.h"
#include "base/json_file.h"
#include "base/output_file.h"
#include "base/text.h"

#include <fmt/format.h>

#include <set>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanFormat = "tierscope-plan";

class PlanFields {
public:
    explicit PlanFields(const fs::path& path)
        : m_path(path)
    {
    }

    /// The member, or `fallback` if it is absent or null. A member of another type than the fallback is an error.
    nlohmann::json get(const nlohmann::json& object, const std::string& key, const nlohmann::json& fallback) const
    {
        const auto found = object.find(key);
        if (found == object.end() || found->is_null())
            return fallback;
        if (std::string_view(found->type_name()) != fallback.type_name())
            failOn(m_path,
                   fmt::format("\"{}\" must be of the JSON type {}, not {}", key, fallback.type_name(),
                               found->type_name()));
        return *found;
    }

    std::string text(const nlohmann::json& object, const std::string& key, const char* fallback = "") const
    {
        return get(object, key, fallback).get<std::string>();
    }

    fs::path path(const nlohmann::json& object, const std::string& key) const
    {
        const std::string value = text(object, key);
        return value.empty() ? fs::path()
                             : (fs::weakly_canonical(fs::absolute(m_path)).parent_path() / value).lexically_normal();
    }

private:
    const fs::path& m_path;
};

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
    const PlanFields fields(path);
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
    const PlanFields fields(path);
    const auto emptyObject = nlohmann::json::object();
    const nlohmann::json options = fields.get(root, "options", emptyObject);
    file.preset = fields.text(root, "preset");
    const nlohmann::json blockSize = fields.get(options, "block_size", kDefaultBlockSize);
    if (std::ranges::none_of(kBlockSizes, [&](size_t size) { return blockSize == size; }))
        failOn(
            path,
            fmt::format("the block size is {}, and must be one of {}", blockSize.dump(), fmt::join(kBlockSizes, ", ")));
    file.blockSize = blockSize.get<size_t>();
    const std::string compute = lowerCase(trimmed(fields.text(options, "compute", "fp32")));
    if (compute != "fp32" && compute != "fp16")
        failOn(path, fmt::format("the compute type is \"{}\", and must be fp32 or fp16", compute));
    file.compute = compute == "fp16" ? Compute::Fp16 : Compute::Fp32;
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
        if (tier || isPinned)
            tensors.emplace_back(model.tensors()[index].id, tier ? Json(tier->name) : Json());
        if (isPinned)
            pinned.push_back(model.tensors()[index].id);
    }
    const Importance* importance = plan.options.importance.get();
    root["preset"] = plan.preset.empty() ? Json() : Json(plan.preset);
    root["options"] = {{"block_size", plan.options.blockSize},
                       {"compute", computeName(plan.options.compute)},
                       {"imatrix", importance ? Json(pathFromPlan(importance->file()->path(), path)) : Json()}};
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
        const std::string head = std::string(trimmed(decodeText(InputFile(path).head(256))));
        return head.find('\0') == std::string::npos && (head.starts_with('{') || head.starts_with('/'));
    } catch (const Error&) {
        return false;
    }
}

PlanFile readPlanFile(const fs::path& path)
{
    const nlohmann::json root = readJsonFile(path);
    const PlanFields fields(path);
    if (!root.is_object() || root.value("format", nlohmann::json()) != kPlanFormat)
        failOn(path, fmt::format(R"(this is not a Tierscope plan: it lacks "format": "{}")", kPlanFormat));
    if (const nlohmann::json version = fields.get(root, "version", 0); version != kPlanFormatVersion)
        failOn(path,
               fmt::format("this plan has format version {}, and this Tierscope reads version {}", version.dump(),
                           kPlanFormatVersion));
    if (!root.contains("tensors"))
        failOn(path, "this plan has no \"tensors\"");

    const nlohmann::json model = fields.get(root, "model", nlohmann::json::object());
    PlanFile file{path, fields.path(model, "path"), std::string(trimmed(fields.text(model, "format")))};
    readMix(root, file);
    for (const nlohmann::json& snapshot : fields.get(root, "snapshots", nlohmann::json::array())) {
        PlanFile part{path, file.model, file.family};
        part.name = printable(fields.text(snapshot, "name"));
        readMix(snapshot, part);
        file.snapshots.push_back(std::move(part));
    }
    return file;
}

Skips applyPlanFile(const Model& model, const PlanFile& file, Plan& plan)
{
    if (!file.family.empty() && !equalsIgnoringCase(file.family, familyName(model.family())))
        failOn(file.path,
               fmt::format("this plan is for the format {}, and {} is {}", file.family,
                           model.mainFile().filename().string(), familyName(model.family())));
    const auto tierFor = [&](const std::string& name, const std::string& owner) {
        try {
            return &tierNamed(model.family(), trimmed(name));
        } catch (const UsageError& error) {
            throw Error(fmt::format("{}: {}: {}", printable(file.path.string()), owner, error.what()));
        }
    };
    Plan loaded = emptyPlan(model);
    loaded.preset = file.preset;
    loaded.options = {file.blockSize, model.hasGraphOptions() ? file.compute : Compute::Fp32, plan.options.importance};
    Skips skips;
    for (const PlanFile::Entry& entry : file.tensors) {
        if (const Tensor* tensor = model.find(entry.id))
            loaded.tensors[static_cast<size_t>(tensor - model.tensors().data())] = {
                entry.tier.empty() ? nullptr : tierFor(entry.tier, "tensor " + entry.id), entry.pinned};
        else
            skips.push_back({printable(entry.id), "is in the plan but not in the model"});
    }
    for (const PlanFile::NamedRule& named : file.rules)
        loaded.rules.emplace_back(named.rule).tier =
            tierFor(named.tier, fmt::format("rule {}", loaded.rules.size() + 1));
    if (!skips.empty() && skips.size() == file.tensors.size())
        failOn(file.path, fmt::format("none of this plan's tensors is in {}", model.mainFile().filename().string()));
    std::ranges::move(applyOptions(model, loaded.options, loaded), std::back_inserter(skips));
    plan = std::move(loaded);
    return skips;
}

void refuseSource(const Model& model, const Plan& plan, const fs::path& path)
{
    std::vector<InputFilePtr> inputs = model.files();
    std::ranges::copy(model.companions(), std::back_inserter(inputs));
    if (plan.options.importance)
        inputs.push_back(plan.options.importance->file());
    for (const InputFilePtr& input : inputs) {
        if (std::error_code ignored; fs::equivalent(path, input->path(), ignored))
            failOn(path,
                   fmt::format("this is the source file {}, which is never written to",
                               input->path().filename().string()));
    }
}

void writePlanFile(const Model& model, const Plan& plan, const fs::path& path, const std::vector<Snapshot>& snapshots)
{
    refuseSource(model, plan, path);
    if (std::error_code missing; fs::file_size(path, missing) > 0 && !missing && !looksLikePlan(path))
        failOn(path, "this file exists and is not a plan, so it is not replaced");

    Json root{
        {"format", kPlanFormat},
        {"version", kPlanFormatVersion},
        {"model", {{"path", pathFromPlan(model.path(), path)}, {"format", lowerCase(familyName(model.family()))}}}};
    writeMix(model, plan, path, root);
    for (const Snapshot& snapshot : snapshots)
        writeMix(model, snapshot.plan, path, root["snapshots"].emplace_back(Json{{"name", snapshot.name}}));
    writeWholeFile(path, jsonText(root));
}

} // namespace tierscope
