#pragma once

#include "checkpoint/folder.h"

namespace tierscope::checkpoint {

/// A model's config.json, with its text model's and its rotary settings brought to the top. A value of the wrong type
/// is an error that names it.
class Config {
public:
    /// `defaults` is a JSON object of what transformers assumes where the file is silent.
    Config(const nlohmann::json& file, std::string_view defaults, std::filesystem::path path);

    /// Each of these takes names that are separated by spaces, and goes by the first that has a value.
    const nlohmann::json& find(std::string_view names) const;
    bool has(std::string_view names) const { return !find(names).is_null(); }
    uint32_t count(std::string_view names) const;
    double number(std::string_view names) const;
    bool flag(std::string_view names) const;
    std::vector<float> numbers(std::string_view names) const;

    uint32_t layers() const { return count("num_hidden_layers n_layer"); }
    uint32_t width() const { return count("hidden_size n_embd"); }
    uint32_t heads() const;
    uint32_t headSize() const { return has("head_dim") ? count("head_dim") : width() / heads(); }
    /// Such as "yarn", or "default".
    std::string rotaryScaling() const;

    [[noreturn]] void fail(std::string_view cause) const { failOn(m_path, cause); }

private:
    const nlohmann::json& require(std::string_view names, bool isRight, std::string_view kind) const;

    nlohmann::json m_values;
    std::filesystem::path m_path;
};

} // namespace tierscope::checkpoint
