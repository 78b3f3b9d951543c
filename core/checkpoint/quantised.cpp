// Every layout here is (code - zero) x scale, with a scale and a zero for each group of a row's weights.
//   FP8, INT8            weight [out, in]; weight_scale(_inv) for the tensor, each row, or each block
//   bitsandbytes, 8 bits weight I8 [out, in]; SCB, which is 127 scales, for each row
//   compressed-tensors   weight_packed I32 [out, in / n], lowest bits first; weight_scale [out, groups];
//                        weight_zero_point I32 [out / n, groups], or else half the range
//   GPTQ                 the same three transposed, as qweight, scales and qzeros. Its first format stores zeros less 1
//   AWQ                  as GPTQ, but qweight is [in, out / 8], and a word holds outputs 0, 2, 4, 6, 1, 3, 5, 7
#include "checkpoint/quantised.h"

#include "base/bytes.h"
#include "base/text.h"
#include "checkpoint/folder.h"
#include "checkpoint/packed_streams.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kWordBits = 32;

std::vector<uint32_t> wordsOfRow(const Array& array, size_t row, Access access)
{
    std::vector<uint32_t> words(array.columns());
    array.bytes.read(row * words.size() * sizeof(uint32_t), words.size() * sizeof(uint32_t), words.data(), access);
    return words;
}

bool isMatrix(const Array* array)
{
    return array && array->shape.size() == 2 && array->items() > 0 && array->canBeReadAsFloats();
}

size_t countIn(const nlohmann::json& value)
{
    return value.is_number_unsigned() ? value.get<size_t>() : 0;
}

size_t checkedGroup(const Array& codes, size_t group, size_t groups)
{
    if (group >= groups)
        failOn(codes.file->location(),
               fmt::format("a quantised weight puts an input in group {} of {}", group, groups));
    return group;
}

/// With a row of scales for each output.
struct PackedWeight {
    Array codes;
    Array scales;
    std::optional<Array> zeros;
    /// Each input's group, where they are not in order.
    std::optional<Array> groups;
    size_t inputs = 0;
    size_t bits = 0;
    size_t groupSize = 0;
    bool isAwq = false;
    uint32_t zeroOffset = 0;

    size_t perWord() const { return kWordBits / bits; }

    bool isSound() const
    {
        if ((bits != 2 && bits != 4 && bits != 8) || (isAwq && bits != 4) || groupSize == 0 || inputs == 0)
            return false;
        const size_t wordRows = divideUp(scales.rows(), perWord());
        return codes.type == "I32" && divideUp(inputs, groupSize) == scales.columns()
            && codes.shape == (isAwq ? Shape{wordRows, inputs} : Shape{scales.rows(), divideUp(inputs, perWord())})
            && (!zeros || (zeros->type == "I32" && zeros->shape == Shape{wordRows, scales.columns()}))
            && (!groups || (groups->type == "I32" && groups->shape == Shape{inputs}));
    }

    void decodeRow(size_t row, float* out, Access access) const
    {
        const auto field = [&](uint32_t word, size_t place, uint32_t addend = 0) {
            return static_cast<float>(((word >> place * bits) + addend) & ((1U << bits) - 1));
        };
        const size_t place = isAwq ? row % 8 / 2 + row % 2 * 4 : row % perWord();
        const std::vector<uint32_t> words = wordsOfRow(codes, isAwq ? row / 8 : row, access);
        const std::vector<uint32_t> zeroWords =
            zeros ? wordsOfRow(*zeros, row / perWord(), access) : std::vector<uint32_t>();
        const std::vector<uint32_t> order = groups ? wordsOfRow(*groups, 0, access) : std::vector<uint32_t>();
        const std::vector<float> sizes = scales.floatsOfRow(row, access);
        for (size_t input = 0; input < inputs; ++input) {
            const size_t group = checkedGroup(codes, groups ? order[input] : input / groupSize, sizes.size());
            const float zero =
                zeros ? field(zeroWords[group], place, zeroOffset) : static_cast<float>(1U << (bits - 1));
            const float code = isAwq ? field(words[input], place) : field(words[input / perWord()], input % perWord());
            out[input] = (code - zero) * sizes[group];
        }
    }
};

class Decoder {
public:
    Decoder(const Arrays& arrays, const nlohmann::json& settings, std::string stem)
        : m_arrays(arrays)
        , m_settings(settings)
        , m_stem(std::move(stem))
    {
    }

    std::optional<Array> decode() const
    {
        if (part("weight.absmax"))
            return decodeBitsAndBytes(m_arrays, m_stem + "weight");
        if (part("biases"))
            return decodeMlx(m_arrays, m_stem, m_settings);
        if (!part("qweight") && !part("weight_packed"))
            return scaled();
        const std::optional<PackedWeight> packed = part("qweight") ? gptqOrAwq() : compressed();
        if (!packed || !packed->isSound())
            return std::nullopt;
        return decodedRows(
            packed->codes, {packed->scales.rows(), packed->inputs},
            [weight = *packed](size_t row, float* out, Access access) { weight.decodeRow(row, out, access); });
    }

private:
    const Array* part(const char* name) const
    {
        const auto found = m_arrays.find(m_stem + name);
        return found == m_arrays.end() ? nullptr : &found->second;
    }

    std::optional<Array> copyOf(const char* name) const
    {
        return part(name) ? std::optional(*part(name)) : std::nullopt;
    }

    std::optional<PackedWeight> gptqOrAwq() const
    {
        const bool isAwq = textOf(m_settings, "quant_method") == "awq";
        const std::string layout = lowerCase(textOf(m_settings, isAwq ? "version" : "checkpoint_format"));
        const bool isKnown = isAwq ? layout.empty() || layout == "gemm"
                                   : textOf(m_settings, "quant_method") == "gptq"
                && (layout.empty() || layout == "gptq" || layout == "gptq_v2");
        const size_t bits = countIn(memberOf(m_settings, "bits"));
        if (!isKnown || bits == 0 || !isMatrix(part("qweight")) || !isMatrix(part("scales"))
            || !isMatrix(part("qzeros")))
            return std::nullopt;
        const size_t inputs = part("qweight")->rows() * (isAwq ? 1 : kWordBits / bits);
        const size_t groupSize = countIn(memberOf(m_settings, "group_size"));
        return PackedWeight{transposed(*part("qweight")),
                            transposed(*part("scales")),
                            transposed(*part("qzeros")),
                            copyOf("g_idx"),
                            inputs,
                            bits,
                            groupSize > 0 ? groupSize : inputs,
                            isAwq,
                            isAwq || layout == "gptq_v2" ? 0U : 1U};
    }

    std::optional<PackedWeight> compressed() const
    {
        const Array* shape = part("weight_shape");
        if (!isMatrix(part("weight_packed")) || !isMatrix(part("weight_scale")) || !shape || shape->shape != Shape{2}
            || !shape->canBeReadAsFloats())
            return std::nullopt;
        const float stated = shape->floatsOfRow(0, Access::Sampled)[1];
        const size_t inputs = stated >= 1 && stated < 0x1p24F ? static_cast<size_t>(stated) : 0;
        for (const nlohmann::json& group : memberOf(m_settings, "config_groups")) {
            const nlohmann::json& scheme = memberOf(group, "weights");
            const size_t groupSize = countIn(memberOf(scheme, "group_size"));
            PackedWeight weight{*part("weight_packed"),
                                *part("weight_scale"),
                                copyOf("weight_zero_point"),
                                copyOf("weight_g_idx"),
                                inputs,
                                countIn(memberOf(scheme, "num_bits")),
                                groupSize > 0 ? groupSize : inputs};
            if (textOf(scheme, "type") == "int" && weight.isSound())
                return weight;
        }
        return std::nullopt;
    }

    /// The rows and columns that share a scale. The last block of a side may be short, so a stated size comes first.
    std::optional<Shape> blockOf(const Array& codes, const Array& scales) const
    {
        std::vector<nlohmann::json> candidates(1, memberOf(m_settings, "weight_block_size"));
        for (const nlohmann::json& group : memberOf(m_settings, "config_groups")) {
            candidates.push_back(memberOf(memberOf(group, "weights"), "block_structure"));
            candidates.push_back({1U, memberOf(memberOf(group, "weights"), "group_size")});
        }
        candidates.push_back({codes.shape[0] / scales.shape[0], codes.shape[1] / scales.shape[1]});
        for (const nlohmann::json& stated : candidates) {
            const auto fits = [&](size_t axis) {
                return countIn(stated[axis]) > 0
                    && divideUp(codes.shape[axis], countIn(stated[axis])) == scales.shape[axis];
            };
            if (stated.is_array() && stated.size() == 2 && fits(0) && fits(1))
                return stated.get<Shape>();
        }
        return std::nullopt;
    }

    std::optional<Array> scaled() const
    {
        const Array* codes = part("weight");
        std::optional<Array> found = copyOf(part("weight_scale_inv") ? "weight_scale_inv" : "weight_scale");
        if (const Array* largest = part("SCB"); largest && largest->canBeReadAsFloats())
            found = widened(*largest, [](float value) { return value / 127; });
        if (!isMatrix(codes) || part("weight_zero_point") || (!found && (codes->type == "I8" || !m_settings.is_null())))
            return std::nullopt;
        Array scales = found.value_or(arrayOf({1}));
        if (scales.shape.size() < 2)
            scales.shape = {scales.items(), 1};
        const std::optional<Shape> block = isMatrix(&scales) ? blockOf(*codes, scales) : std::nullopt;
        const std::optional<Array> groups = copyOf("weight_g_idx");
        if (!block || (groups && (groups->type != "I32" || groups->shape != Shape{codes->columns()})))
            return std::nullopt;
        return decodedRows(
            *codes, codes->shape,
            [weight = *codes, scales, groups, sides = *block](size_t row, float* out, Access access) {
                weight.readFloats(row * weight.columns(), weight.columns(), out, access);
                const std::vector<float> sizes = scales.floatsOfRow(row / sides[0], access);
                const std::vector<uint32_t> order = groups ? wordsOfRow(*groups, 0, access) : std::vector<uint32_t>();
                for (size_t column = 0; column < weight.columns(); ++column)
                    out[column] *=
                        sizes[checkedGroup(weight, groups ? order[column] : column / sides[1], sizes.size())];
            });
    }

    const Arrays& m_arrays;
    const nlohmann::json& m_settings;
    /// With its final dot.
    std::string m_stem;
};

} // namespace

void checkQuantisationMethod(const nlohmann::json& settings, const std::filesystem::path& config)
{
    constexpr std::array known{"",     "awq",      "bitsandbytes", "compressed-tensors", "fbgemm_fp8", "fp8",
                               "gptq", "modelopt", "mxfp4"};
    const std::string method = textOf(settings, "quant_method");
    const std::string all = lowerCase(settings.dump());
    if (contains(all, "nvfp4"))
        failOn(config, "Tierscope does not itself read NVFP4 weights from safetensors", Remedy::SetUpConverter);
    if (std::ranges::count(known, method) == 0)
        failOn(config,
               fmt::format(R"(Tierscope does not know what the "quant_method" {} does to the weights)", method));
    if (RE2::PartialMatch(memberOf(settings, "transform_config").dump(),
                          R"re("location":"(input|output|q_attn|k_cache)")re"))
        failOn(config, R"(its "transform_config" rotates the layers' inputs as they run, which llama.cpp would not)");
}

std::vector<std::string> decodeQuantised(Arrays& arrays, const nlohmann::json& settings)
{
    repackMxfp4(arrays);
    std::vector<std::string> stems;
    for (const auto& [name, array] : arrays) {
        if (name.ends_with(".qweight") || name.ends_with(".weight_packed")
            || (name.ends_with(".weight")
                && (itemBytesOf(array.type) < 2 || array.type == "U32" || arrays.contains(name + ".absmax"))))
            stems.push_back(name.substr(0, name.rfind('.') + 1));
    }
    std::vector<std::string> left;
    for (const std::string& stem : stems) {
        const std::optional<Array> weight = Decoder(arrays, settings, stem).decode();
        if (!weight) {
            left.push_back(printable(stem.substr(0, stem.size() - 1)));
            continue;
        }
        for (const char* part : {"qweight",
                                 "qzeros",
                                 "scales",
                                 "g_idx",
                                 "weight_packed",
                                 "weight_shape",
                                 "weight_scale",
                                 "weight_scale_inv",
                                 "weight_zero_point",
                                 "weight_g_idx",
                                 "input_scale",
                                 "input_zero_point",
                                 "biases",
                                 "SCB",
                                 "weight_format",
                                 "weight.absmax",
                                 "weight.quant_map",
                                 "weight.nested_absmax",
                                 "weight.nested_quant_map",
                                 "weight.quant_state.bitsandbytes__nf4",
                                 "weight.quant_state.bitsandbytes__fp4"})
            arrays.erase(stem + part);
        arrays[stem + "weight"] = *weight;
    }
    const std::string method = printable(textOf(settings, "quant_method"));
    const std::string by = method.empty() ? "" : fmt::format(" ({})", method);
    std::vector<std::string> notes;
    if (stems.size() > left.size())
        notes.push_back(fmt::format(
            "The source has {} already quantised{}, which are shown decoded, as F32. Errors are from those values, and "
            "the unquantised model would give a better export.",
            countOf(stems.size() - left.size(), "tensor"), by));
    if (!left.empty())
        notes.push_back(fmt::format(
            "Tierscope does not know the quantised layout{} of {}, so their parts are only listed.", by, listOf(left)));
    return notes;
}

} // namespace tierscope::checkpoint
