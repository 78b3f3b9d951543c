#include "checkpoint/adapter.h"

#include "base/bytes.h"
#include "base/pattern.h"
#include "base/text.h"
#include "tiers/matrix_product.h"

#include <atomic>
#include <cmath>
#include <fmt/format.h>
#include <numeric>
#include <re2/re2.h>

namespace tierscope::checkpoint {
namespace {

/// What is added to a matrix is `scale` x left x right.
struct LowRank {
    Array left;
    Array right;
    float scale = 1;
    /// DoRA's length for each row.
    std::optional<Array> magnitudes;
};

/// The product is quick only for many rows at once, and rows are read a few at a time. So each thread keeps the right
/// matrix that it is working on, and two bands of the product: rotary pairing reads from two places in turn.
class Products {
public:
    const float* rowOf(const LowRank& change, uint64_t matrix, size_t row, Access access)
    {
        // A stride that is a power of two would crowd one set of the CPU's cache.
        const size_t stride = roundUp(change.right.columns(), kProductColumns) + kProductColumns;
        const size_t rank = change.right.rows();
        if (m_matrix != matrix) {
            *this = {};
            m_right.resize(rank * stride);
            for (size_t step = 0; step < rank; ++step)
                change.right.readFloats(step * change.right.columns(), change.right.columns(), &m_right[step * stride],
                                        access);
            m_matrix = matrix;
        }
        const size_t first = row - row % kBandRows;
        if (m_bands[0].first != first)
            std::swap(m_bands[0], m_bands[1]);
        auto& [start, sums] = m_bands[0];
        if (start != first) {
            const size_t rows = std::min(kBandRows, change.left.rows() - first);
            std::vector<float> left(rows * rank);
            change.left.readFloats(first * rank, left.size(), left.data(), access);
            sums.assign(rows * stride, 0);
            addProduct({rows, rank, stride, left.data(), rank, 1, m_right.data(), sums.data()});
            start = first;
        }
        return &sums[(row - first) * stride];
    }

private:
    static constexpr size_t kBandRows = 24;

    uint64_t m_matrix = 0;
    std::vector<float> m_right;
    std::array<std::pair<std::optional<size_t>, std::vector<float>>, 2> m_bands;
};

Array merged(const Array& base, const LowRank& change)
{
    static std::atomic<uint64_t> matrices = 0;
    // BF16 would round away much of a small change.
    return computedFloats(
        base, base.type == "F32" ? "F32" : "F16", base.shape,
        [base, change, matrix = ++matrices](size_t first, size_t count, float* out, Access access) {
            thread_local Products products;
            const size_t columns = base.columns();
            base.readFloats(first * columns, count * columns, out, access);
            for (size_t row = 0; row < count; ++row) {
                const std::span values(out + row * columns, columns);
                std::transform(values.begin(), values.end(), products.rowOf(change, matrix, first + row, access),
                               values.begin(),
                               [scale = change.scale](float value, float sum) { return value + scale * sum; });
                if (!change.magnitudes)
                    continue;
                float length = 0;
                change.magnitudes->readFloats(first + row, 1, &length, access);
                const double factor =
                    length / std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
                std::ranges::transform(values, values.begin(),
                                       [factor](float value) { return static_cast<float>(value * factor); });
            }
        });
}

class Merger {
public:
    Merger(const Arrays& adapter, const Config& settings, Arrays& base, bool hasConv1D)
        : m_settings(settings)
        , m_base(base)
        , m_hasConv1D(hasConv1D)
    {
        static const RE2 wrapper(R"(\.(base_layer|modules_to_save|default)\b)");
        for (const auto& [plain, array] : adapter) {
            std::string name = plain;
            RE2::GlobalReplace(&name, wrapper, "");
            if (!array.isPlainFloats() || array.items() == 0)
                failOn(
                    array.file->location(),
                    fmt::format("tensor {} is {}", array.name, array.items() == 0 ? "empty" : "not stored as floats"));
            if (!contains(name, ".original_module."))
                m_left.emplace(replaced(name, "lora_magnitude_vector.weight", "lora_magnitude_vector"), array);
        }
        for (const auto& [key, alpha] : settings.firstOf("alpha_pattern").items()) {
            const std::optional<Pattern> pattern = Pattern::compile(fmt::format(R"(^(.*\.)?({})$)", key));
            if (!pattern || !alpha.is_number())
                settings.fail(fmt::format(R"("alpha_pattern" has "{}", which is not a pattern with a number)", key));
            m_alphas.emplace_back(*pattern, alpha.get<double>());
        }
    }

    void merge()
    {
        untieHead();
        for (auto part = m_left.begin(); part != m_left.end();) {
            const auto own = contains(part->first, ".lora_") ? m_base.end() : m_base.find(part->first);
            if (own != m_base.end())
                own->second = part->second;
            part = own == m_base.end() ? std::next(part) : m_left.erase(part);
        }
        for (auto& [name, weight] : m_base) {
            if (name.ends_with(".weight"))
                addTo(weight, name.substr(0, name.rfind('.') + 1));
        }
        std::vector<std::string> strays;
        for (const auto& [name, array] : m_left)
            strays.push_back(array.name);
        if (!strays.empty())
            m_settings.fail(fmt::format("the base model has no place for the adapter's {}", listOf(strays)));
    }

private:
    bool touches(const std::string& stem) const
    {
        const auto found = m_left.lower_bound(stem);
        return found != m_left.end() && found->first.starts_with(stem);
    }

    /// PEFT changes a tied embedding and head apart, unless it is told otherwise.
    void untieHead()
    {
        const std::string embedding = m_hasConv1D ? "wte." : "embed_tokens.";
        if (m_settings.flag("ensure_weight_tying") && touches(embedding) && !m_base.contains("lm_head.weight"))
            std::erase_if(m_left, [](const auto& part) { return part.first.starts_with("lm_head."); });
        else if (touches(embedding) || touches("lm_head."))
            copyToTheOther(embedding);
    }

    void copyToTheOther(const std::string& embedding)
    {
        for (const auto& [from, to] :
             {std::pair<std::string, std::string>(embedding, "lm_head."), {"lm_head.", embedding}}) {
            if (const auto found = m_base.find(from + "weight"); found != m_base.end())
                m_base.emplace(to + "weight", found->second);
        }
    }

    std::optional<Array> take(const std::string& name)
    {
        const auto found = m_left.extract(name);
        return found ? std::optional(found.mapped()) : std::nullopt;
    }

    float scaleOf(const Array& down) const
    {
        std::string module = down.name.substr(0, down.name.rfind(".lora_"));
        RE2::Replace(&module, R"(^base_model\.model\.)", "");
        const auto own = std::ranges::find_if(
            m_alphas, [&](const auto& each) { return each.first.isFoundIn(module).value_or(false); });
        const auto rank = static_cast<double>(down.rows());
        return static_cast<float>((own == m_alphas.end() ? m_settings.number("lora_alpha") : own->second)
                                  / (m_settings.flag("use_rslora") ? std::sqrt(rank) : rank));
    }

    void addTo(Array& weight, const std::string& stem)
    {
        const bool isEmbedding = m_left.contains(stem + "lora_embedding_A");
        const std::optional<Array> down = take(stem + (isEmbedding ? "lora_embedding_A" : "lora_A.weight"));
        const std::optional<Array> up =
            down ? take(stem + (isEmbedding ? "lora_embedding_B" : "lora_B.weight")) : std::nullopt;
        if (!down)
            return;
        const auto fail = [&](std::string_view cause) {
            failOn(down->file->location(), fmt::format("tensor {} {}", down->name, cause));
        };
        if (!up || down->shape.size() != 2 || up->shape.size() != 2 || up->columns() != down->rows())
            return fail("is not one of two matrices of the same rank");
        // These hold a row for each input.
        const bool isTurned = isEmbedding || (m_hasConv1D && stem != "lm_head.");
        const LowRank change{isTurned ? transposed(*down) : *up, isTurned ? transposed(*up) : *down, scaleOf(*down),
                             take(stem + "lora_magnitude_vector")};
        const Shape shape{change.left.rows(), change.right.columns()};
        if (weight.shape != shape || !weight.isPlainFloats())
            fail(fmt::format("is for a weight of {}, and the base model's is {} of {}", formatShape(shape),
                             formatShape(weight.shape), weight.type));
        if (change.magnitudes ? isTurned || change.magnitudes->shape != Shape{shape[0]} : m_settings.flag("use_dora"))
            fail("is of a DoRA, which Tierscope merges only into a linear layer and with a magnitude for each row");
        weight = merged(weight, change);
    }

    const Config& m_settings;
    Arrays& m_base;
    bool m_hasConv1D;
    Arrays m_left;
    std::vector<std::pair<Pattern, double>> m_alphas;
};

} // namespace

void checkAdapterKind(const nlohmann::json& settings, const std::filesystem::path& path)
{
    if (const std::string kind = textOf(settings, "peft_type"); kind != "LORA")
        failOn(path,
               fmt::format(
                   R"(Tierscope merges only LoRA adapters, and the "peft_type" is {}, so merge it with PEFT first)",
                   kind.empty() ? "missing" : kind));
    // These are merged, or only say what was trained and how. Any other that is turned on makes another kind.
    static const RE2 known(
        "alpha_pattern|auto_mapping|base_model_name_or_path|bias|ensure_weight_tying|eva_config|exclude_modules|"
        "fan_in_fan_out|inference_mode|layers_pattern|layers_to_transform|lora_alpha|lora_dropout|megatron_core|"
        "modules_to_save|peft_type|peft_version|qalora_group_size|r|rank_pattern|revision|runtime_config|"
        "target_modules|task_type|use_dora|use_rslora");
    for (const auto& [key, value] : settings.items()) {
        // The other starts change the base model's own weights.
        const bool isPlainStart = value.is_boolean() || value == "gaussian" || value == "eva" || value == "orthogonal";
        const bool isOff = value.empty() || value == false;
        if (!isOff && !RE2::FullMatch(key, known) && (key != "init_lora_weights" || !isPlainStart))
            failOn(path,
                   fmt::format(R"(Tierscope does not merge a LoRA with this "{}", so merge it with PEFT first)", key));
    }
}

void mergeAdapter(const Arrays& adapter, const Config& settings, Arrays& base, nlohmann::json& config)
{
    const bool isGpt2 = classOf(config).starts_with("GPT2");
    const auto embedding = base.find(isGpt2 ? "wte.weight" : "embed_tokens.weight");
    const size_t tokens = embedding == base.end() ? 0 : embedding->second.rows();
    Merger(adapter, settings, base, isGpt2).merge();
    if (tokens > 0 && embedding->second.rows() != tokens && config.is_object())
        (memberOf(config, "text_config").is_object() ? config["text_config"] : config)["vocab_size"] =
            embedding->second.rows();
}

} // namespace tierscope::checkpoint
