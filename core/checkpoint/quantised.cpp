// Every layout here is (code - zero) x scale, with a scale and a zero for each group of a row's weights.
//   FP8, INT8            weight [out, in]; weight_scale(_inv) for the tensor, each row, or each block
//   compressed-tensors   weight_packed I32 [out, in / n], lowest bits first; weight_scale [out, groups];
//                        weight_zero_point I32 [out / n, groups], or else half the range
//   GPTQ                 the same three transposed, as qweight, scales and qzeros. Its first format stores zeros less 1
//   AWQ                  as GPTQ, but qweight is [in, out / 8], and a word holds outputs 0, 2, 4, 6, 1, 3, 5, 7
#include "checkpoint/quantised.h"

#include "base/bytes.h"
#include "base/text.h"
#include "checkpoint/folder.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

constexpr size_t kWordBits = 32;

std::vector<uint32_t> wordsOfRow(const Array& array, size_t row, Access access)
{
    std::vector<uint32_t> words(array.columns());
    array.bytes.read(row * words.size() * sizeof(uint32_t), words.size() * sizeof(uint32_t), words.data(), access);
    return words;
}

std::vector<float> floatsOfRow(const Array& array, size_t row, Access access)
{
    std::vector<float> values(array.columns());
    array.readFloats(row * values.size(), values.size(), values.data(), access);
    return values;
}

bool isMatrix(const Array* array)
{
    return array && array->shape.size() == 2 && array->items() > 0 && array->canBeReadAsFloats();
}

size_t countIn(const nlohmann::json& value)
{
    return value.is_number_unsigned() ? value.get<size_t>() : 0;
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
    float zeroOffset = 0;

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
        const auto field = [&](uint32_t word, size_t place) {
            return static_cast<float>(word >> place * bits & ((1U << bits) - 1));
        };
        const size_t place = isAwq ? row % 8 / 2 + row % 2 * 4 : row % perWord();
        const std::vector<uint32_t> words = wordsOfRow(codes, isAwq ? row / 8 : row, access);
        const std::vector<uint32_t> zeroWords =
            zeros ? wordsOfRow(*zeros, row / perWord(), access) : std::vector<uint32_t>();
        const std::vector<uint32_t> order = groups ? wordsOfRow(*groups, 0, access) : std::vector<uint32_t>();
        const std::vector<float> sizes = floatsOfRow(scales, row, access);
        for (size_t input = 0; input < inputs; ++input) {
            const size_t group = groups ? order[input] : input / groupSize;
            if (group >= sizes.size())
                failOn(codes.file->location(),
                       fmt::format("a quantised weight puts an input in group {} of {}", group, sizes.size()));
            const float zero =
                zeros ? field(zeroWords[group], place) + zeroOffset : static_cast<float>(1U << (bits - 1));
            const float code = isAwq ? field(words[input], place) : field(words[input / perWord()], input % perWord());
            out[input] = (code - zero) * sizes[group];
        }
    }
};

Array decodedRows(const Array& origin, Shape shape, std::function<void(size_t, float*, Access)> decodeRow)
{
    const size_t columns = shape.back();
    return computed(
        origin, "F32", std::move(shape),
        [columns, decodeRow = std::move(decodeRow)](size_t first, size_t count, uint8_t* out, Access access) {
            std::vector<float> values(columns);
            for (size_t row = 0; row < count; ++row) {
                decodeRow(first + row, values.data(), access);
                std::memcpy(out + row * columns * sizeof(float), values.data(), columns * sizeof(float));
            }
        });
}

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
                            isAwq || layout == "gptq_v2" ? 0.0F : 1.0F};
    }

    std::optional<PackedWeight> compressed() const
    {
        const Array* shape = part("weight_shape");
        if (!isMatrix(part("weight_packed")) || !isMatrix(part("weight_scale")) || !shape || shape->shape != Shape{2}
            || !shape->canBeReadAsFloats())
            return std::nullopt;
        const float stated = floatsOfRow(*shape, 0, Access::Sampled)[1];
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

    std::optional<Array> scaled() const
    {
        const Array* codes = part("weight");
        const Array* found = part("weight_scale_inv") ? part("weight_scale_inv") : part("weight_scale");
        if (!isMatrix(codes) || part("weight_zero_point") || (!found && (codes->type == "I8" || !m_settings.is_null())))
            return std::nullopt;
        Array scales = found ? *found : arrayOf({1});
        if (scales.shape.size() < 2)
            scales.shape = {scales.items(), 1};
        if (!isMatrix(&scales))
            return std::nullopt;
        const nlohmann::json& stated = memberOf(m_settings, "weight_block_size");
        Shape block(2);
        for (size_t axis = 0; axis < 2; ++axis) {
            const bool isStated = stated.is_array() && stated.size() == 2 && scales.items() > 1;
            block[axis] = isStated ? countIn(stated[axis]) : codes->shape[axis] / scales.shape[axis];
            if (block[axis] == 0 || divideUp(codes->shape[axis], block[axis]) != scales.shape[axis])
                return std::nullopt;
        }
        return decodedRows(*codes, codes->shape,
                           [weight = *codes, scales, block](size_t row, float* out, Access access) {
                               weight.readFloats(row * weight.columns(), weight.columns(), out, access);
                               const std::vector<float> sizes = floatsOfRow(scales, row / block[0], access);
                               for (size_t column = 0; column < weight.columns(); ++column)
                                   out[column] *= sizes[column / block[1]];
                           });
    }

    const Arrays& m_arrays;
    const nlohmann::json& m_settings;
    /// With its final dot.
    std::string m_stem;
};

} // namespace

std::vector<std::string> decodeQuantised(Arrays& arrays, const nlohmann::json& settings)
{
    std::vector<std::string> stems;
    for (const auto& [name, array] : arrays) {
        if (name.ends_with(".qweight") || name.ends_with(".weight_packed")
            || (name.ends_with(".weight") && itemBytesOf(array.type) < 2))
            stems.push_back(name.substr(0, name.rfind('.') + 1));
    }
    std::vector<std::string> left;
    for (const std::string& stem : stems) {
        const std::optional<Array> weight = Decoder(arrays, settings, stem).decode();
        if (!weight) {
            left.push_back(printable(stem.substr(0, stem.size() - 1)));
            continue;
        }
        for (const char* part :
             {"qweight", "qzeros", "scales", "g_idx", "weight_packed", "weight_shape", "weight_scale",
              "weight_scale_inv", "weight_zero_point", "weight_g_idx", "input_scale", "input_zero_point"})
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
