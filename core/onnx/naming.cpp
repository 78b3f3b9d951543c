#include "onnx/naming.h"

#include "base/text.h"
#include "onnx/onnx_model.h"

#include <fmt/format.h>

namespace tierscope::onnx {
namespace {

struct Variant {
    std::string_view suffix;
    std::string_view dtype;
};

/// From the most precise to the least. A mix has no dtype, and is loaded by its whole name.
constexpr std::array<Variant, 14> kVariants{{{"", "fp32"},
                                             {"_fp32", ""},
                                             {"_fp16", "fp16"},
                                             {"_quantized", "q8"},
                                             {"_int8", "int8"},
                                             {"_uint8", "uint8"},
                                             {"_mixed", ""},
                                             {"_q4", "q4"},
                                             {"_q4f16", "q4f16"},
                                             {"_bnb4", "bnb4"},
                                             {"_q2", "q2"},
                                             {"_q2f16", "q2f16"},
                                             {"_q1", "q1"},
                                             {"_q1f16", "q1f16"}}};

struct VariantName {
    std::string base;
    size_t variant = 0;
};

VariantName parseName(const std::filesystem::path& file)
{
    const std::string stem = file.stem().string();
    for (size_t variant = 1; variant < kVariants.size(); ++variant) {
        if (const std::string_view suffix = kVariants[variant].suffix;
            stem.size() > suffix.size() && stem.ends_with(suffix))
            return {stem.substr(0, stem.size() - suffix.size()), variant};
    }
    return {stem};
}

} // namespace

std::string fileNameFor(const std::filesystem::path& source, std::string_view preset)
{
    const std::string_view suffix =
        preset.empty() ? "_mixed" : std::ranges::find(kVariants, preset, &Variant::dtype)->suffix;
    return fmt::format("{}{}.onnx", parseName(source).base, suffix);
}

std::string transformersLine(const std::filesystem::path& file, int dataFiles)
{
    const VariantName name = parseName(file);
    const std::string_view dtype = kVariants[name.variant].dtype;
    const std::string base = dtype.empty() ? file.stem().string() : name.base;
    std::string options = fmt::format("dtype: \"{}\"", dtype.empty() ? "fp32" : dtype);
    if (base != "model")
        options += ", model_file_name: " + javaScriptQuoted(base);
    std::filesystem::path folder = std::filesystem::absolute(file).lexically_normal().parent_path();
    if (folder.filename() == "onnx")
        folder = folder.parent_path();
    else
        options += ", subfolder: \"\"";
    if (dataFiles >= 0)
        options += fmt::format(", use_external_data_format: {}", dataFiles == 0 ? "false" : std::to_string(dataFiles));
    return fmt::format("await AutoModel.from_pretrained({}, {{ {} }})", javaScriptQuoted(folder.string()), options);
}

std::vector<std::filesystem::path> companionsInFolder(const std::filesystem::path& folder)
{
    std::vector<std::filesystem::path> files;
    for (const char* name : {"config.json", "tokenizer.json", "tokenizer_config.json", "generation_config.json",
                             "preprocessor_config.json"}) {
        if (std::error_code ignored; std::filesystem::is_regular_file(folder / name, ignored))
            files.push_back(folder / name);
    }
    return files;
}

std::vector<std::filesystem::path> graphsInFolder(const std::filesystem::path& folder)
{
    std::map<std::string, std::pair<size_t, std::filesystem::path>> byBase;
    for (const auto& place : {folder / "onnx", folder}) {
        std::error_code ignored;
        for (const auto& entry : std::filesystem::directory_iterator(place, ignored)) {
            if (!equalsIgnoringCase(entry.path().extension().string(), ".onnx"))
                continue;
            const VariantName name = parseName(entry.path());
            if (const auto known = byBase.find(name.base); known == byBase.end() || name.variant < known->second.first)
                byBase[name.base] = {name.variant, entry.path()};
        }
    }
    std::vector<std::filesystem::path> graphs;
    graphs.reserve(byBase.size());
    for (const auto& [base, best] : byBase)
        graphs.push_back(best.second);
    return graphs;
}

} // namespace tierscope::onnx
