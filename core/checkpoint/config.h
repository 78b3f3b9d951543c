#pragma once

#include "checkpoint/folder.h"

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

/// A model's config.json, with its text model's and its rotary settings brought to the top. A value of the wrong type
/// is an error that names it.
class Config {
public:
    /// `defaults` is a JSON object of what transformers assumes where the file is silent.
    Config(const nlohmann::json& file, std::string_view defaults, std::filesystem::path path);

    /// Each of these goes by the first name that has a value.
    const nlohmann::json& firstOf(const Names& names) const;
    bool has(const Names& names) const { return !firstOf(names).is_null(); }
    uint32_t count(const Names& names) const;
    double number(const Names& names) const;
    bool flag(const Names& names) const;
    std::vector<float> numbers(const Names& names) const;

    uint32_t layers() const { return count({"num_hidden_layers", "n_layer"}); }
    uint32_t width() const { return count({"hidden_size", "n_embd"}); }
    uint32_t heads() const;
    uint32_t headSize() const { return has("head_dim") ? count("head_dim") : width() / heads(); }
    /// Such as "yarn", or "default".
    std::string rotaryScaling() const;

    [[noreturn]] void fail(std::string_view cause) const { failOn(m_path, cause); }

private:
    const nlohmann::json& require(const Names& names, bool isRight, std::string_view kind) const;

    nlohmann::json m_values;
    std::filesystem::path m_path;
};

} // namespace tierscope::checkpoint
