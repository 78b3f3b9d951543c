#include "checkpoint/config.h"

#include "base/built_in.h"
#include "base/text.h"
#include "gguf/read/architectures.h"

#include <cmath>
#include <fmt/ranges.h>

namespace tierscope::checkpoint {
namespace {

/// Larger than any tensor's side, so that no arithmetic on sizes wraps round to a true one.
constexpr uint64_t kImpossibleSize = uint64_t{1} << 31;

const nlohmann::json& modelTypes()
{
    static const nlohmann::json types = nlohmann::json::parse(builtInModelTypes()).at("types");
    return types;
}

bool isAmong(const nlohmann::json& value, const nlohmann::json& list)
{
    return std::ranges::find(list, value) != list.end();
}

} // namespace

Size operator*(Size left, const Size& right)
{
    left.keys.insert(right.keys.begin(), right.keys.end());
    return {std::min(left.value * right.value, kImpossibleSize), std::move(left.keys)};
}

Size operator+(Size left, const Size& right)
{
    left.keys.insert(right.keys.begin(), right.keys.end());
    return {std::min(left.value + right.value, kImpossibleSize), std::move(left.keys)};
}

std::string classOf(const nlohmann::json& file)
{
    const nlohmann::json& classes = memberOf(file, "architectures");
    return classes.is_array() && !classes.empty() && classes.front().is_string() ? classes.front().get<std::string>()
                                                                                 : "";
}

std::optional<Config> Config::of(const nlohmann::json& file, const std::filesystem::path& path)
{
    for (const auto& [type, rules] : modelTypes().items()) {
        if (isAmong(classOf(file), memberOf(rules, "classes")))
            return ofType(type, file, path);
    }
    return std::nullopt;
}

Config::Config(nlohmann::json values, nlohmann::json defaults, std::filesystem::path path)
    : m_values(std::move(values))
    , m_defaults(std::move(defaults))
    , m_path(std::move(path))
{
}

Config Config::ofType(const std::string& type, const nlohmann::json& values, const std::filesystem::path& path)
{
    Config config(values, modelTypes().at(type).at("converted"), path);
    config.m_type = type;
    for (const auto& [key, allowed] : memberOf(modelTypes().at(type), "fixed").items()) {
        if ((config.has({key}) || config.m_defaults.contains(key)) && !isAmong(config.firstOf({key}), allowed))
            config.refuse(key, "only " + allowed.front().dump());
    }
    return config;
}

bool Config::hasParts() const
{
    return modelTypes().at(m_type).contains("parts");
}

Config Config::part(const char* key) const
{
    const nlohmann::json& types = modelTypes().at(m_type).at("parts").at(key);
    const nlohmann::json& values = memberOf(m_values, key);
    const std::string stated = textOf(values, "model_type");
    // Older files give a part the type of the whole.
    if (!stated.empty() && stated != m_type && !isAmong(stated, types))
        failOn(m_path, fmt::format(R"(Tierscope does not know a "{}" of the type {} here)", key, stated),
               Remedy::SetUpConverter);
    return ofType(isAmong(stated, types) ? stated : types.front().get<std::string>(), values, m_path);
}

Config Config::rotary(bool isWindowed) const
{
    nlohmann::json values{
        {"rope_theta", firstOf(isWindowed ? Names("rope_local_base_freq") : Names{"rope_theta", "rotary_emb_base"})},
        {"partial_rotary_factor", firstOf({"partial_rotary_factor", "rotary_pct"})},
        {"original_max_position_embeddings", firstOf("max_position_embeddings")}};
    const auto ofTheseLayers = [&](const nlohmann::json& settings) {
        const bool isByKind = settings.contains("full_attention") || settings.contains("sliding_attention");
        const nlohmann::json& own =
            isByKind ? memberOf(settings, isWindowed ? "sliding_attention" : "full_attention") : settings;
        return own.is_object() && (isByKind || !isWindowed) ? own : nlohmann::json::object();
    };
    const nlohmann::json saved =
        ofTheseLayers(has("rope_parameters") ? firstOf("rope_parameters") : memberOf(m_defaults, "rope_parameters"));
    const nlohmann::json added = ofTheseLayers(firstOf("rope_scaling"));
    // Model cards say to add "rope_scaling", and it wins. What the weights were trained with stays.
    for (const auto& [key, value] : saved.items()) {
        if (added.empty() || key == "rope_theta" || key == "partial_rotary_factor" || key == "mrope_section")
            values[key] = value;
    }
    values.update(added);
    if (has("original_max_position_embeddings"))
        values["original_max_position_embeddings"] = firstOf("original_max_position_embeddings");
    return {values, nlohmann::json::object(), m_path};
}

bool Config::states(const Names& names) const
{
    return std::ranges::any_of(names, [&](std::string_view name) { return m_values.contains(name); });
}

const nlohmann::json& Config::firstOf(const Names& names) const
{
    const nlohmann::json& values = states(names) ? m_values : m_defaults;
    const auto found =
        std::ranges::find_if(names, [&](std::string_view name) { return !memberOf(values, name).is_null(); });
    return memberOf(values, found == names.end() ? names.front() : *found);
}

const nlohmann::json& Config::require(const Names& names, bool isRight, std::string_view kind) const
{
    if (!isRight)
        fail(fmt::format(R"("{}" {} {})", names.front(), has(names) ? "must be" : "is missing, and must be", kind));
    return firstOf(names);
}

void Config::refuse(std::string_view key, std::string_view rest) const
{
    constexpr size_t longest = 80;
    fail(fmt::format(R"("{}" is {}, and for this family llama.cpp has {})", key,
                     firstOf({key}).dump().substr(0, longest), rest));
}

uint32_t Config::count(const Names& names) const
{
    const double value = firstOf(names).is_number() ? firstOf(names).get<double>() : -1;
    require(names, value >= 0 && value <= INT32_MAX && value == std::floor(value), "a whole number");
    return static_cast<uint32_t>(value);
}

Size Config::size(const Names& names) const
{
    require(names, count(names) > 0, "above zero");
    const auto stated = std::ranges::find_if(names, [&](std::string_view name) { return m_values.contains(name); });
    return {count(names), {std::string(stated == names.end() ? names.front() : *stated)}};
}

double Config::number(const Names& names) const
{
    return require(names, firstOf(names).is_number() && std::abs(firstOf(names).get<double>()) < 1e30, "a number")
        .get<double>();
}

bool Config::flag(const Names& names) const
{
    return has(names) && require(names, firstOf(names).is_boolean(), "true or false").get<bool>();
}

std::vector<float> Config::numbers(const Names& names) const
{
    const nlohmann::json& list = firstOf(names);
    const auto isFloat = [](const nlohmann::json& item) {
        return item.is_number() && std::abs(item.get<double>()) < 1e9;
    };
    return require(names, list.is_array() && std::ranges::all_of(list, isFloat), "a list of numbers")
        .get<std::vector<float>>();
}

uint32_t Config::layers() const
{
    const Names names = {"num_hidden_layers", "n_layer", "depth"};
    require(names, size(names).value < gguf::ModelKeys::kMostLayers,
            fmt::format("under {}", gguf::ModelKeys::kMostLayers));
    return count(names);
}

std::vector<bool> Config::layersOfKind(std::string_view kind, uint32_t period) const
{
    const nlohmann::json& types = firstOf("layer_types");
    require("layer_types", types.is_null() || (types.is_array() && types.size() == layers()),
            fmt::format("a list with an entry for each of the {}", countOf(layers(), "layer")));
    std::vector<bool> isOfKind(layers());
    for (size_t layer = 0; layer < isOfKind.size(); ++layer) {
        isOfKind[layer] = types.is_null() ? (layer + 1) % std::max(period, 1U) != 0 : types[layer] == kind;
        if (!types.is_null() && !isOfKind[layer] && types[layer] != "full_attention")
            refuse("layer_types", fmt::format("only {} and full_attention", kind));
    }
    return isOfKind;
}

} // namespace tierscope::checkpoint
