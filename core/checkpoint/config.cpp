#include "checkpoint/config.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {

Config::Config(const nlohmann::json& file, std::string_view defaults, std::filesystem::path path)
    : m_values(nlohmann::json::parse(defaults))
    , m_path(std::move(path))
{
    const auto take = [&](const nlohmann::json& object) {
        if (object.is_object())
            m_values.update(object);
    };
    take(file);
    take(memberOf(file, "text_config"));
    // transformers 5 moved the rotary settings, and gives each kind of layer its own where they differ.
    const nlohmann::json rotary = firstOf({"rope_parameters", "rope_scaling"});
    take(rotary);
    take(memberOf(rotary, "full_attention"));
    if (const nlohmann::json& local = memberOf(memberOf(rotary, "sliding_attention"), "rope_theta"); !local.is_null())
        m_values["rope_local_base_freq"] = local;
}

const nlohmann::json& Config::firstOf(const Names& names) const
{
    const auto found =
        std::ranges::find_if(names, [&](std::string_view name) { return !memberOf(m_values, name).is_null(); });
    return memberOf(m_values, found == names.end() ? names.front() : *found);
}

const nlohmann::json& Config::require(const Names& names, bool isRight, std::string_view kind) const
{
    if (!isRight)
        fail(fmt::format(R"("{}" {} {})", names.front(), has(names) ? "must be" : "is missing, and must be", kind));
    return firstOf(names);
}

uint32_t Config::count(const Names& names) const
{
    const double value = firstOf(names).is_number() ? firstOf(names).get<double>() : -1;
    require(names, value >= 0 && value <= INT32_MAX && value == std::floor(value), "a whole number");
    return static_cast<uint32_t>(value);
}

double Config::number(const Names& names) const
{
    return require(names, firstOf(names).is_number() && std::abs(firstOf(names).get<double>()) < 1e30, "a number")
        .get<double>();
}

bool Config::flag(const Names& names) const
{
    return require(names, firstOf(names).is_boolean(), "true or false").get<bool>();
}

std::vector<float> Config::numbers(const Names& names) const
{
    const nlohmann::json& list = firstOf(names);
    const auto isFloat = [](const nlohmann::json& item) {
        return item.is_number() && std::abs(item.get<double>()) < 1e30;
    };
    return require(names, list.is_array() && std::ranges::all_of(list, isFloat), "a list of numbers")
        .get<std::vector<float>>();
}

uint32_t Config::heads() const
{
    const Names names = {"num_attention_heads", "n_head"};
    require(names, count(names) > 0, "above zero");
    return count(names);
}

std::string Config::rotaryScaling() const
{
    const nlohmann::json& type =
        has({"rope_parameters", "rope_scaling"}) ? firstOf({"rope_type", "type"}) : firstOf("rope_scaling");
    return type.is_string() ? lowerCase(type.get<std::string>()) : "default";
}

} // namespace tierscope::checkpoint
