#include "checkpoint/text_model.h"

#include "base/text.h"
#include "checkpoint/rotary.h"

#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

/// A head that was trained apart differs in nearly every row, so a few stand for all where they must be downloaded.
bool holdSameValues(const Array& left, const Array& right)
{
    constexpr size_t remoteRows = 16;
    const size_t step = left.file->fetchedBytes() ? divideUp(left.rows(), remoteRows) : 1;
    for (size_t row = 0; row < left.rows(); row += step) {
        if (left.floatsOfRow(row, Access::Sampled) != right.floatsOfRow(row, Access::Sampled))
            return false;
    }
    return true;
}

} // namespace

Array plusOne(const Array& array)
{
    return widened(array, [](float value) { return value + 1; });
}

Change pairingRows(size_t head)
{
    return [head](const Array& array) {
        return head % 2 != 0 ? array : withRows(array, array.shape, [head](size_t row) {
            return row - row % head + row % head / 2 + row % 2 * (head / 2);
        });
    };
}

TextModel::TextModel(const Config& outer, const Config& own, TensorMap& source, Conversion& result)
    : whole(outer)
    , config(own)
    , rotary(own.rotary())
    , file(result.model)
    , notes(result.notes)
    , root(source, file.tensors)
    , layers(own.layers())
    , width(own.size({"hidden_size", "n_embd"}))
    , heads(own.size({"num_attention_heads", "n_head"}))
    , keyHeads(own.has("num_key_value_heads") ? own.size("num_key_value_heads") : heads)
    , head(own.has("head_dim") ? own.size("head_dim") : Size(width.value / heads.value, (width * heads).keys))
    , vocabulary(own.size("vocab_size"))
{
    if (heads.value % keyHeads.value == 0)
        return;
    if (own.states("num_key_value_heads"))
        own.fail(R"("num_key_value_heads" must divide "num_attention_heads")");
    // The default is for a larger model. The weights' shapes will tell whether this is right.
    keyHeads = heads;
}

void TextModel::start(std::string_view architecture)
{
    file.keys.setArchitecture(architecture);
    file.setCount("block_count", layers);
    file.setCount("context_length", config.count({"max_position_embeddings", "n_positions"}));
    file.setCount("embedding_length", width.value);
    file.setCount("attention.head_count", heads.value);
    file.setCount("attention.head_count_kv", keyHeads.value);
    file.setCount("attention.key_length", head.value);
    file.setCount("attention.value_length", head.value);
    if (config.has("intermediate_size"))
        file.setCount("feed_forward_length", config.count("intermediate_size"));
    if (config.has("rms_norm_eps"))
        file.setNumber("attention.layer_norm_rms_epsilon", config.number("rms_norm_eps"));
    if (const Names epsilon{"layer_norm_eps", "layer_norm_epsilon"}; config.has(epsilon))
        file.setNumber("attention.layer_norm_epsilon", config.number(epsilon));
    if (config.firstOf("is_causal") == false || config.firstOf("use_bidirectional_attention") == true)
        file.setFlag("attention.causal", false);
    if (rotary.has("rope_theta"))
        describeRotary(*this);
}

bool TextModel::isHeadless() const
{
    const std::string className = whole.firstOf("architectures").front().get<std::string>();
    return className.ends_with("Model") && !className.ends_with("LMHeadModel");
}

void TextModel::ends(Head place, const std::string& embedding, const std::string& output) const
{
    const Sizes shape{vocabulary, width};
    const bool isTied = whole.flag("tie_word_embeddings") || config.flag("tie_word_embeddings");

    // Of two tied tensors, safetensors may keep either name.
    const bool hasOnlyHead = isTied && !root.has(embedding + ".") && root.has(output + ".");
    const std::optional<Array> table = root.take((hasOnlyHead ? output : embedding) + ".weight", shape);
    const std::optional<Array> own =
        root.has(output + ".") || (!isTied && !isHeadless()) ? root.take(output + ".weight", shape) : std::nullopt;
    if (!table)
        return;
    root.put("token_embd.weight", *table);
    if (place != Head::Impossible && (own || place == Head::Required))
        root.put("output.weight", own.value_or(*table));
    else if (own && !holdSameValues(*own, *table))
        failOn(
            own->file->location(),
            fmt::format("tensor {} differs from the embedding, and llama.cpp's {} has no place for a head of its own",
                        own->name, file.keys.architecture()));
    if (!own && !isTied)
        notes.emplace_back("This model was saved without its head, so it gives embeddings and cannot write text.");
}

void TextModel::attention(const Module& layer, const Attention& kind) const
{
    const Module module = layer.in("self_attn.");
    const Change pairing = kind.pairsRows ? pairingRows(head.value) : nullptr;
    module.biased("q_proj", "attn_q", {heads * head * (kind.hasGate ? 2 : 1), width}, kind.hasInputBiases, pairing);
    module.biased("k_proj", "attn_k", {keyHeads * head, width}, kind.hasInputBiases, pairing);
    module.biased("v_proj", "attn_v", {keyHeads * head, width}, kind.hasInputBiases);
    module.biased("o_proj", "attn_output", {width, heads * head}, kind.hasOutputBias);
    if (kind.hasNorms) {
        module.weight("q_norm", "attn_q_norm", {head}, normChange);
        module.weight("k_norm", "attn_k_norm", {head}, normChange);
    }
}

void TextModel::norm(const Module& module, const std::string& from, const std::string& to) const
{
    module.weight(from, to, {width}, normChange);
}

void TextModel::gatedMlp(const Module& mlp, const Size& inner, bool hasBiases, const std::string& suffix) const
{
    mlp.biased("gate_proj", "ffn_gate" + suffix, {inner, width}, hasBiases);
    mlp.biased("up_proj", "ffn_up" + suffix, {inner, width}, hasBiases);
    mlp.biased("down_proj", "ffn_down" + suffix, {width, inner}, hasBiases);
}

Size TextModel::expertCount() const
{
    const Size count = config.size({"num_local_experts", "num_experts"});
    const Size used = config.size({"num_experts_per_tok", "top_k_experts"});
    if (used.value > count.value)
        config.fail(fmt::format(R"("{}" is more than "{}")", *used.keys.begin(), *count.keys.begin()));
    file.setCount("expert_count", count.value);
    file.setCount("expert_used_count", used.value);
    return count;
}

void TextModel::splitExperts(const Module& mlp, const std::optional<Array>& both) const
{
    for (size_t half = 0; both && half < 2; ++half) {
        const size_t rows = both->shape[1] / 2;
        mlp.put(half == 0 ? "ffn_gate_exps.weight" : "ffn_up_exps.weight",
                withRows(*both, {both->shape[0], rows, both->shape[2]},
                         [=](size_t row) { return (row / rows * 2 + half) * rows + row % rows; }));
    }
}

void TextModel::experts(const Module& mlp, const Size& inner) const
{
    const Size count = expertCount();
    const std::string ending = mlp.find("experts.gate_up_proj.weight") ? ".weight" : "";
    if (const Array* fused = mlp.find("experts.gate_up_proj" + ending)) {
        // Qwen3-VL was published with a column for each output. At least one of the two is not square.
        const Array* down = mlp.find("experts.down_proj" + ending);
        const Sizes upShape{count, inner * 2, width};
        const bool isTurned = fused->shape == Shape{count.value, width.value, 2 * inner.value} && down
            && down->shape == Shape{count.value, inner.value, width.value};
        const std::optional<Array> both =
            mlp.take("experts.gate_up_proj" + ending, isTurned ? Sizes{count, width, inner * 2} : upShape);
        splitExperts(mlp, both && isTurned ? eachTransposed(*both) : both);
        return mlp.tensor("experts.down_proj" + ending, "ffn_down_exps.weight",
                          isTurned ? Sizes{count, inner, width} : Sizes{count, width, inner},
                          isTurned ? eachTransposed : nullptr);
    }
    for (const auto& [part, mixtralName] :
         {std::pair<std::string, std::string>("gate", "w1"), {"down", "w2"}, {"up", "w3"}}) {
        const Sizes shape = part == "down" ? Sizes{count, width, inner} : Sizes{count, inner, width};
        const std::string name = fmt::format("ffn_{}_exps", part);
        // That is MLX's name.
        if (mlp.has("switch_mlp."))
            mlp.weight(fmt::format("switch_mlp.{}_proj", part), name, shape);
        else
            mlp.stack("experts.", mlp.has("experts.0." + mixtralName) ? mixtralName : part + "_proj", name, shape);
    }
}

void TextModel::windows(const std::vector<bool>& isWindowed, uint32_t usualPeriod) const
{
    const auto follows = [&](size_t period) {
        for (size_t layer = 0; layer < isWindowed.size(); ++layer) {
            if (isWindowed[layer] != ((layer + 1) % period != 0))
                return false;
        }
        return true;
    };
    // With no such layer, Gemma 3 takes 0, and the others a window that is as good as none.
    if (follows(1))
        return file.setCount("attention.sliding_window",
                             config.type() == "gemma3_text" ? 0 : config.count("max_position_embeddings"));
    file.setCount("attention.sliding_window", config.size("sliding_window").value);
    if (follows(usualPeriod))
        return;
    const auto period = static_cast<size_t>(std::ranges::find(isWindowed, false) - isWindowed.begin()) + 1;
    if (follows(period))
        return file.setCount("attention.sliding_window_pattern", period);
    file.keys.addBools(file.keys.ownKey("attention.sliding_window_pattern"), isWindowed);
    notes.emplace_back("The layers that have a window follow no period, so an export lists them. llama.cpp 1.0.0 reads "
                       "that list, and build 9222 passes over it.");
}

void TextModel::noteUnusedWindow() const
{
    const bool isOn = config.has("sliding_window") && config.firstOf("use_sliding_window") != false;
    const bool isInUse = !config.has("layer_types") || contains(config.firstOf("layer_types").dump(), "sliding");
    if (isOn && isInUse && config.count("sliding_window") < config.count("max_position_embeddings"))
        notes.push_back(fmt::format("This model attends to a window of {} tokens, and llama.cpp to all of them, so the "
                                    "two agree only on texts that are no longer.",
                                    config.count("sliding_window")));
}

} // namespace tierscope::checkpoint
