#include "onnx/weights/naming.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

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

} // namespace

VariantName variantOf(const std::filesystem::path& file)
{
    const std::string stem = file.stem().string();
    for (size_t rank = 1; rank < kVariants.size(); ++rank) {
        if (const auto& [suffix, dtype] = kVariants[rank]; stem.size() > suffix.size() && stem.ends_with(suffix))
            return {stem.substr(0, stem.size() - suffix.size()), dtype, rank};
    }
    return {stem, kVariants.front().dtype};
}

std::string fileNameFor(const std::filesystem::path& source, std::string_view preset)
{
    const std::string_view suffix =
        preset.empty() ? "_mixed" : std::ranges::find(kVariants, preset, &Variant::dtype)->suffix;
    return fmt::format("{}{}.onnx", variantOf(source).base, suffix);
}

std::string withoutQuantiserSuffix(const std::string& name)
{
    // A number follows the suffix where the name was taken.
    std::string_view numbered = name;
    if (const size_t last = name.find_last_not_of("0123456789"); last < name.size() - 1 && name[last] == '_')
        numbered = numbered.substr(0, last);
    for (const std::string_view suffix :
         {"_Transposed_quantized", "_quantized", "_quant", "_DQ_Q4", "_Q2", "_Q4", "_Q8", "_Bnb4", "_trits", "_fp4"}) {
        if (numbered.size() > suffix.size() && numbered.ends_with(suffix))
            return name.substr(0, numbered.size() - suffix.size());
    }
    return name;
}

} // namespace tierscope::onnx
