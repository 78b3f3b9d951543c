#pragma once

#include "base/error.h"
#include "checkpoint/folder.h"

#include <nlohmann/json.hpp>
#include <set>

namespace tierscope::checkpoint {

/// The names that one setting goes by, the preferred one first.
struct Names : std::vector<std::string_view> {
    Names(std::initializer_list<std::string_view> names)
        : vector(names)
    {
    }
    Names(const char* name)
        : vector{name}
    {
    }
};

/// A length along one dimension of a tensor, with the settings that give it.
struct Size {
    Size(uint64_t length, std::set<std::string> settings = {})
        : value(length)
        , keys(std::move(settings))
    {
    }

    uint64_t value;
    std::set<std::string> keys;
};
Size operator*(Size left, const Size& right);
Size operator+(Size left, const Size& right);

/// One model's settings in config.json, over what transformers assumes where that is silent. A value of the wrong type
/// is an error that names it, and so is one that resources/convert/model_types.json rules out.
class Config {
public:
    /// Goes by the first of its "architectures". Nothing if that class is of no known type.
    static std::optional<Config> of(const nlohmann::json& file, const std::filesystem::path& path);
    /// For a file that is no model's config, and so has no rules.
    Config(nlohmann::json values, nlohmann::json defaults, std::filesystem::path path);

    /// transformers' "model_type".
    const std::string& type() const { return m_type; }
    bool hasParts() const;
    /// Such as "text_config", of a model that has parts.
    Config part(const char* key) const;
    /// The rotary settings of the layers that attend to all tokens, or else of those with a window.
    Config rotary(bool isWindowed = false) const;

    /// Each of these goes by the first name that has a value.
    const nlohmann::json& firstOf(const Names& names) const;
    bool has(const Names& names) const { return !firstOf(names).is_null(); }
    /// In the file itself, if only as null.
    bool states(const Names& names) const;
    uint32_t count(const Names& names) const;
    /// Above zero.
    Size size(const Names& names) const;
    double number(const Names& names) const;
    float real(const Names& names) const { return static_cast<float>(number(names)); }
    /// False if it has no value.
    bool flag(const Names& names) const;
    std::vector<float> numbers(const Names& names) const;
    uint32_t layers() const;
    /// For each layer, whether "layer_types" calls it `kind` and not "full_attention". Without that list, all but the
    /// last of each period are.
    std::vector<bool> layersOfKind(std::string_view kind, uint32_t period) const;

    [[noreturn]] void fail(std::string_view cause) const { failOn(m_path, cause); }
    /// Refuses a setting's value, where `rest` says what llama.cpp does have.
    [[noreturn]] void refuse(std::string_view key, std::string_view rest) const;

private:
    static Config ofType(const std::string& type, const nlohmann::json& values, const std::filesystem::path& path);
    const nlohmann::json& require(const Names& names, bool isRight, std::string_view kind) const;

    nlohmann::json m_values;
    nlohmann::json m_defaults;
    std::string m_type;
    std::filesystem::path m_path;
};

/// The first of config.json's "architectures", or empty.
std::string classOf(const nlohmann::json& file);

} // namespace tierscope::checkpoint
