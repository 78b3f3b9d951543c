#include "checkpoint/projectors.h"

#include "checkpoint/text_model.h"

#include <cmath>
#include <fmt/format.h>

namespace tierscope::checkpoint {
namespace {

const nlohmann::json& halfInEachChannel()
{
    static const nlohmann::json halves{0.5, 0.5, 0.5};
    return halves;
}

/// transformers 5 saves them inside the processor's own.
nlohmann::json processorSettingsIn(Folder& folder)
{
    nlohmann::json settings = nlohmann::json::object();
    const nlohmann::json outer = folder.json("processor_config.json");
    for (const nlohmann::json& file :
         {folder.json("preprocessor_config.json"), outer, memberOf(outer, "image_processor")}) {
        if (file.is_object())
            settings.update(file);
    }
    return settings;
}

/// The tower of Gemma 3 and of SmolVLM. Returns how many patches lie along a picture's side.
uint64_t convertSiglip(const Encoders& encoders, std::string_view type)
{
    const auto& [whole, vision, processor, file, root, textWidth, width, inner, heads, patch] = encoders;
    const Size image = vision.size("image_size");
    const Size side(image.value / patch.value, (image * patch).keys);
    encoders.startVision(image.value, vision.number("layer_norm_eps"), halfInEachChannel(), halfInEachChannel());
    file.setText("projector_type", type);
    const Module tower = root.in("vision.", "v.");
    // It pools a whole picture, which a language model has no use for.
    tower.drop("head.");
    tower.biased("embeddings.patch_embedding", "patch_embd", {width, 3, patch, patch});
    tower.weight("embeddings.position_embedding", "position_embd", {side * side, width});
    tower.biased("post_layernorm", "post_ln", {width});
    for (size_t number = 0; number < vision.layers(); ++number) {
        const Module layer = tower.layer(number, "encoder.layers");
        layer.biased("layer_norm1", "ln1", {width});
        for (const std::string part : {"q", "k", "v", "out"})
            layer.biased(fmt::format("self_attn.{}_proj", part), "attn_" + part, {width, width});
        layer.biased("layer_norm2", "ln2", {width});
        layer.biased("mlp.fc1", "ffn_up", {inner, width});
        layer.biased("mlp.fc2", "ffn_down", {width, inner});
    }
    return side.value;
}

void convertGemma3Vision(const Encoders& encoders)
{
    const uint64_t side = convertSiglip(encoders, "gemma3");
    const auto tokensOnSide = static_cast<uint64_t>(std::sqrt(encoders.whole.size("mm_tokens_per_image").value));
    encoders.file.setCount("vision.projector.scale_factor", std::max<uint64_t>(side / tokensOnSide, 1));
    const Module projector = encoders.root.in("multi_modal_projector.", "mm.");
    // llama.cpp transposes it, which not every back end can do to BF16.
    projector.tensor("mm_input_projection_weight", "input_projection.weight", {encoders.width, encoders.textWidth},
                     asHalves);
    projector.weight("mm_soft_emb_norm", "soft_emb_norm", {encoders.width}, plusOne);
}

void convertSmolVlmVision(const Encoders& encoders, const std::filesystem::path& folder)
{
    convertSiglip(encoders, "idefics3");
    const Size scale = encoders.whole.size("scale_factor");
    const Config size(memberOf(encoders.processor, "size"),
                      {{"longest_edge", 4 * uint64_t{encoders.vision.count("image_size")}}},
                      folder / "preprocessor_config.json");
    encoders.file.setCount("vision.projector.scale_factor", scale.value);
    encoders.file.setCount("vision.preproc_image_size", size.count("longest_edge"));
    encoders.root.weight("connector.modality_projection.proj", "mm.model.fc",
                         {encoders.textWidth, encoders.width * scale * scale});
}

/// The tower of Qwen3-VL and of Qwen3.5.
void convertQwenVision(const Encoders& encoders)
{
    const auto& [whole, vision, processor, file, root, textWidth, width, inner, heads, patch] = encoders;
    const Size positions = vision.size("num_position_embeddings");
    const Size merge = vision.size("spatial_merge_size");
    encoders.startVision(static_cast<uint64_t>(std::sqrt(positions.value)) * patch.value, 1e-6, halfInEachChannel(),
                         halfInEachChannel());
    file.setText("projector_type", "qwen3vl_merger");
    file.setCount("vision.spatial_merge_size", merge.value);

    const Module tower = root.in("vision.", "v.");
    // A patch spans two frames, and llama.cpp has a kernel for each.
    const std::optional<Array> kernels = tower.take("patch_embed.proj.weight", {width, 3, 2, patch, patch});
    for (size_t frame = 0; kernels && frame < 2; ++frame)
        tower.put(
            frame == 0 ? "patch_embd.weight" : "patch_embd.weight.1",
            withRows(*kernels, {width.value, 3, patch.value, patch.value},
                     [frame, side = patch.value](size_t row) { return (row / side * 2 + frame) * side + row % side; }));
    tower.tensor("patch_embed.proj.bias", "patch_embd.bias", {width});
    tower.weight("pos_embed", "position_embd", {positions, width});
    for (size_t number = 0; number < vision.layers(); ++number) {
        const Module layer = tower.layer(number, "blocks");
        layer.biased("norm1", "ln1", {width});
        layer.biased("attn.qkv", "attn_qkv", {width * 3, width});
        layer.biased("attn.proj", "attn_out", {width, width});
        layer.biased("norm2", "ln2", {width});
        layer.biased("mlp.linear_fc1", "ffn_up", {inner, width});
        layer.biased("mlp.linear_fc2", "ffn_down", {width, inner});
    }

    const Size merged = width * merge * merge;
    if (vision.count("out_hidden_size") != textWidth.value)
        vision.refuse("out_hidden_size", "only the language model's width");
    tower.biased("merger.norm", "post_ln", {width});
    root.biased("vision.merger.linear_fc1", "mm.0", {merged, merged});
    root.biased("vision.merger.linear_fc2", "mm.2", {textWidth, merged});
    // Qwen3-VL also hands some layers' outputs to the language model's first layers.
    std::vector<bool> isTapped(vision.layers());
    const std::vector<float> tapped =
        whole.type().starts_with("qwen3_vl") ? vision.numbers("deepstack_visual_indexes") : std::vector<float>();
    for (size_t place = 0; place < tapped.size(); ++place) {
        if (tapped[place] < 0 || tapped[place] >= static_cast<float>(isTapped.size()))
            vision.fail(R"("deepstack_visual_indexes" names a layer that the vision tower lacks)");
        const auto number = static_cast<size_t>(tapped[place]);
        isTapped[number] = true;
        const Module merger =
            tower.in(fmt::format("deepstack_merger_list.{}.", place), fmt::format("deepstack.{}.", number));
        merger.biased("norm", "norm", {merged});
        merger.biased("linear_fc1", "fc1", {merged, merged});
        merger.biased("linear_fc2", "fc2", {textWidth, merged});
    }
    file.keys.addBools("clip.vision.is_deepstack_layers", isTapped);
}

/// The tower of Mistral 3.
void convertPixtral(const Encoders& encoders, const Array& rowBreak)
{
    const auto& [whole, vision, processor, file, root, textWidth, width, inner, heads, patch] = encoders;
    const Size merge = whole.size("spatial_merge_size");
    encoders.startVision(vision.count("image_size"), 1e-5, {0.48145466, 0.4578275, 0.40821073},
                         {0.26862954, 0.26130258, 0.27577711});
    file.setText("projector_type", "pixtral");
    file.setCount("vision.spatial_merge_size", merge.value);
    if (vision.firstOf("hidden_act") == "silu") {
        file.setFlag("use_gelu", false);
        file.setFlag("use_silu", true);
    }
    if (const Config rotary = vision.rotary(); rotary.number("rope_theta") != 1e4)
        rotary.refuse("rope_theta", "only 10000 in the vision tower");

    const Module tower = root.in("vision.", "v.");
    tower.weight("patch_conv", "patch_embd", {width, 3, patch, patch});
    tower.weight("ln_pre", "pre_ln", {width});
    tower.put("token_embd.img_break", rowBreak);
    for (size_t number = 0; number < vision.layers(); ++number) {
        const Module layer = tower.layer(number, "transformer.layers");
        layer.weight("attention_norm", "ln1", {width});
        layer.weight("attention.q_proj", "attn_q", {width, width}, pairingRows(width.value / heads.value));
        layer.weight("attention.k_proj", "attn_k", {width, width}, pairingRows(width.value / heads.value));
        layer.weight("attention.v_proj", "attn_v", {width, width});
        layer.weight("attention.o_proj", "attn_out", {width, width});
        layer.weight("ffn_norm", "ln2", {width});
        layer.weight("feed_forward.gate_proj", "ffn_gate", {inner, width});
        layer.weight("feed_forward.up_proj", "ffn_up", {inner, width});
        layer.weight("feed_forward.down_proj", "ffn_down", {width, inner});
    }
    const Module projector = root.in("multi_modal_projector.", "mm.");
    projector.weight("norm", "input_norm", {width});
    projector.weight("patch_merger.merging_layer", "patch_merger", {width, width * merge * merge});
    projector.biased("linear_1", "1", {textWidth, width}, whole.flag("multimodal_projector_bias"));
    projector.biased("linear_2", "2", {textWidth, textWidth}, whole.flag("multimodal_projector_bias"));
}

} // namespace

void Encoders::startVision(uint64_t imageSize, double epsilon, const nlohmann::json& mean,
                           const nlohmann::json& deviation) const
{
    if (width.value % heads.value != 0)
        vision.fail("the vision tower's heads must divide its width");
    file.setFlag("has_vision_encoder", true);
    file.setFlag("use_gelu", true);
    file.setCount("vision.projection_dim", textWidth.value);
    file.setCount("vision.image_size", imageSize);
    file.setCount("vision.patch_size", patch.value);
    file.setCount("vision.embedding_length", width.value);
    file.setCount("vision.feed_forward_length", inner.value);
    file.setCount("vision.block_count", vision.layers());
    file.setCount("vision.attention.head_count", heads.value);
    file.setNumber("vision.attention.layer_norm_epsilon", epsilon);
    const Config pixels(processor, {{"image_mean", mean}, {"image_std", deviation}}, "preprocessor_config.json");
    for (const auto& [key, neutral] : {std::pair("image_mean", 0.0F), {"image_std", 1.0F}}) {
        const std::vector<float> values =
            pixels.firstOf("do_normalize") == false ? std::vector(3, neutral) : pixels.numbers(key);
        if (values.size() != 3)
            pixels.fail(fmt::format(R"("{}" must have three numbers)", key));
        file.keys.addFloats(std::string("clip.vision.") + key, values);
    }
}

Arrays removeEncoders(TensorMap& tensors)
{
    Arrays arrays;
    for (const char* prefix :
         {"vision.", "multi_modal_projector.", "connector.", "audio_tower.", "embed_vision.", "embed_audio."})
        arrays.merge(tensors.remove(prefix));
    return arrays;
}

ConvertedFile convertProjector(const Config& whole, Arrays arrays, Folder& folder,
                               const std::function<Array(const std::string&)>& embeddingOf)
{
    ConvertedFile file;
    file.keys.setArchitecture("clip");
    file.keys.addText("general.type", "mmproj");
    TensorMap tensors(std::move(arrays));
    const Encoders encoders{whole, whole.part("vision_config"), processorSettingsIn(folder),
                            file,  {tensors, file.tensors},     whole.part("text_config").size("hidden_size")};
    if (whole.type() == "gemma3")
        convertGemma3Vision(encoders);
    else if (whole.type() == "gemma4")
        convertGemma4Encoders(encoders);
    else if (whole.type() == "mistral3")
        convertPixtral(encoders, embeddingOf("[IMG_BREAK]"));
    else if (whole.type().starts_with("qwen"))
        convertQwenVision(encoders);
    else
        convertSmolVlmVision(encoders, folder.location());
    tensors.check(whole);
    return file;
}

} // namespace tierscope::checkpoint
