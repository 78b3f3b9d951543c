#include "checkpoint/renaming.h"

#include "base/text.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

namespace tierscope::checkpoint {
namespace {

constexpr auto kSharedNames = std::to_array<NameRule>({
    {"embed_tokens", "token_embd"},
    {"norm", "output_norm"},
    {"lm_head", "output"},
    {"input_layernorm", "attn_norm"},
    {"post_attention_layernorm", "ffn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"self_attn.rotary_emb.inv_freq", ""},
    {"self_attn.k_scale", ""},
    {"self_attn.v_scale", ""},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"mlp.gate", "ffn_gate_inp"},
    {"mlp.experts.#.gate_proj", "ffn_gate_exps"},
    {"mlp.experts.#.up_proj", "ffn_up_exps"},
    {"mlp.experts.#.down_proj", "ffn_down_exps"},
    {"mlp.experts.gate_up_proj", "ffn_gate_exps+ffn_up_exps"},
    {"mlp.experts.down_proj", "ffn_down_exps"},
    {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {"mlp.shared_expert.down_proj", "ffn_down_shexp"},
    {"block_sparse_moe.gate", "ffn_gate_inp"},
    {"block_sparse_moe.experts.#.w1", "ffn_gate_exps"},
    {"block_sparse_moe.experts.#.w2", "ffn_down_exps"},
    {"block_sparse_moe.experts.#.w3", "ffn_up_exps"},
    {"block_sparse_moe.router.layer", "ffn_gate_inp"},
    {"block_sparse_moe.input_linear", "ffn_gate_exps+ffn_up_exps"},
    {"block_sparse_moe.output_linear", "ffn_down_exps"},
});

/// "model.layers.3.mlp.experts.7.up_proj.weight" is the module "mlp.experts.#.up_proj".
struct ParsedName {
    explicit ParsedName(std::string_view name)
    {
        static const std::set<std::string_view> wrappers{"model",   "language_model", "transformer", "gpt_neox", "bert",
                                                         "encoder", "layers",         "layer",       "h"};
        static const std::map<std::string_view, std::string_view> endings{
            {"weight", "weight"}, {"gamma", "weight"}, {"bias", "bias"}, {"beta", "bias"}};
        for (size_t start = 0; start < name.size();) {
            const std::string_view word = name.substr(start, name.find('.', start) - start);
            start += word.size() + 1;
            size_t number = 0;
            const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), number);
            const bool isNumber = fault == std::errc() && end == word.data() + word.size();
            if (isNumber)
                (module.empty() ? layer : expert) = number;
            if (start > name.size() && endings.contains(word))
                ending = endings.at(word);
            else if (!module.empty() || (!isNumber && !wrappers.contains(word)))
                module.append(module.empty() ? "" : ".").append(isNumber ? "#" : word);
        }
    }

    std::string module;
    std::string_view ending = "weight";
    std::optional<size_t> layer;
    std::optional<size_t> expert;
};

std::optional<std::string_view> targetOf(const Family& family, std::string_view module)
{
    for (const std::span<const NameRule> rules : {std::span(family.names), std::span<const NameRule>(kSharedNames)}) {
        if (const auto found = std::ranges::find(rules, module, &NameRule::first); found != rules.end())
            return found->second;
    }
    return std::nullopt;
}

/// llama.cpp reads these only as F32.
bool mustBeWide(std::string_view name, const Array& array)
{
    return array.shape.size() < 2 || contains(name, "ffn_gate_inp") || name.starts_with("position_embd")
        || name.starts_with("token_types");
}

class Renamer {
public:
    Renamer(const Family& family, const Config& config)
        : m_family(family)
        , m_config(config)
    {
    }

    void add(const std::string& name, const Array& array)
    {
        const auto fail = [&](std::string_view cause) {
            failOn(array.file->location(), fmt::format("tensor {} {}", name, cause));
        };
        const ParsedName parsed(name);
        if (parsed.module.starts_with("vision_tower.") || parsed.module.starts_with("multi_modal_projector."))
            return leftOut.push_back(printable(name));
        const std::string_view target = targetOf(m_family, parsed.module).value_or("?");
        if (target.empty() || parsed.module.starts_with("cls."))
            return;
        if (!array.isPlainFloats())
            fail(fmt::format("is stored as {}, in a layout that Tierscope does not know", array.type));
        if (target == "?" || array.items() == 0 || array.shape.size() > (parsed.expert ? 2 : 3))
            fail(fmt::format("has no place in llama.cpp's {} architecture", m_family.architecture));
        if (parsed.layer && *parsed.layer >= m_config.layers())
            fail(fmt::format("is past the {} that config.json gives", countOf(m_config.layers(), "layer")));
        const auto nameOf = [&](std::string_view stem) {
            return fmt::format("{}{}.{}", parsed.layer ? fmt::format("blk.{}.", *parsed.layer) : "", stem,
                               parsed.ending);
        };
        const size_t plus = target.find('+');
        if (parsed.expert) {
            m_experts[nameOf(target)][*parsed.expert] = array;
        } else if (plus == std::string_view::npos) {
            put(nameOf(target), array);
        } else {
            if (array.shape.size() != 3 || array.shape[1] % 2 != 0)
                fail(fmt::format("has the shape {}, which is not two matrices for each expert",
                                 formatShape(array.shape)));
            put(nameOf(target.substr(0, plus)), halfOf(array, 0));
            put(nameOf(target.substr(plus + 1)), halfOf(array, 1));
        }
    }

    Arrays finish()
    {
        for (const auto& [name, experts] : m_experts) {
            const size_t count = m_config.count({"num_local_experts", "num_experts"});
            std::vector<Array> alike;
            for (const auto& [number, expert] : experts) {
                if (number == alike.size()
                    && (number == 0 || (expert.shape == alike[0].shape && expert.type == alike[0].type)))
                    alike.push_back(expert);
            }
            if (alike.size() != count || experts.size() != count)
                m_config.fail(fmt::format("this gives {}, and tensor {} has {} that are alike",
                                          countOf(count, "expert"), name, alike.size()));
            put(name, stacked(std::move(alike)));
        }
        checkLayers();
        return std::move(m_tensors);
    }

    std::vector<std::string> leftOut;

private:
    static Array halfOf(const Array& array, size_t half)
    {
        const size_t rows = array.shape[1] / 2;
        return withRows(array, {array.shape[0], rows, array.shape[2]},
                        [=](size_t row) { return (row / rows * 2 + half) * rows + row % rows; });
    }

    void put(const std::string& name, const Array& array)
    {
        const Array arranged = m_family.rearrange ? m_family.rearrange(m_config, name, array) : array;
        if (!m_tensors.emplace(name, mustBeWide(name, arranged) ? widened(arranged) : arranged).second)
            failOn(array.file->location(), fmt::format("two of its tensors would both be {}", name));
    }

    /// A lone shard of a set must not pass for a whole model.
    void checkLayers() const
    {
        const auto require = [&](const std::string& name) {
            if (!m_tensors.contains(name))
                m_config.fail(fmt::format("the weights beside it lack what llama.cpp calls {}", name));
        };
        require("token_embd.weight");
        if (m_family.architecture != "bert")
            require("output_norm.weight");
        if (m_config.firstOf("tie_word_embeddings") == false && m_family.architecture != "bert"
            && m_family.architecture != "gemma2" && !m_config.firstOf("architectures").dump().ends_with("Model\"]"))
            require("output.weight");
        for (size_t layer = 0; layer < m_config.layers(); ++layer)
            require(fmt::format("blk.{}.attn_output.weight", layer));
    }

    const Family& m_family;
    const Config& m_config;
    Arrays m_tensors;
    std::map<std::string, std::map<size_t, Array>> m_experts;
};

} // namespace

Arrays renameTensors(const Arrays& arrays, const Family& family, const Config& config, std::vector<std::string>& notes)
{
    Renamer renamer(family, config);
    for (const auto& [name, array] : arrays)
        renamer.add(name, array);
    if (!renamer.leftOut.empty())
        notes.push_back(fmt::format("Only the text model is read, which leaves out {}.", listOf(renamer.leftOut)));
    return renamer.finish();
}

} // namespace tierscope::checkpoint
