#include "gguf/read/architectures.h"

#include "base/text.h"

#include <algorithm>
#include <cmath>

namespace tierscope::gguf {
namespace {

/// The one table of architectures. It follows llama.cpp 1.0.0. One whose files list their windowed or recurrent layers,
/// as most new ones do, needs no row for that.
const std::vector<ArchitectureRules>& architectureTable()
{
    using enum Use;
    using enum Recurrence;
    using enum LogitScaling;
    static const std::vector<ArchitectureRules> table{
        // Plain decoders, whose files may name a window that llama.cpp keeps no smaller cache for
        {.name = "llama", .depthOf70B = 80},
        {.name = "deci", .depthOf70B = 80},
        {.name = "olmo", .depthOf70B = 80},
        {.name = "qwen2", .depthOf70B = 80},
        {.name = "jais2", .depthOf70B = 68},
        {.name = "phi3"},
        {.name = "phimoe"},
        {.name = "moshi"},
        {.name = "starcoder2"},
        // Sliding windows
        {.name = "afmoe", .window = {4}},
        {.name = "limite", .window = {4}},
        {.name = "mellum", .window = {4}},
        {.name = "olmo2", .window = {4}},
        {.name = "exaone-moe", .window = {4}},
        {.name = "cohere2", .window = {4}, .logitScaling = Multiplies},
        {.name = "muse-glimmer", .window = {4}, .logitScaling = Multiplies},
        {.name = "cohere2moe", .window = {4, true}, .logitScaling = Multiplies},
        {.name = "exaone4", .window = {.period = 4, .tokens = 4096, .onlyDepth = 64}},
        {.name = "gemma2", .window = {.period = 2, .tokens = 4096}},
        {.name = "gemma3", .window = {6}},
        {.name = "gemma3n", .window = {5}, .sharesFrom = 20},
        {.name = "gpt-oss", .window = {2}},
        {.name = "laguna", .window = {4, true}},
        {.name = "llama4", .window = {.period = 4, .tokens = 8192, .forcedTokens = 8192}},
        {.name = "plamo3", .window = {8}},
        {.name = "ricursive", .window = {5}},
        {.name = "smallthinker", .window = {.period = 4, .startsFull = true, .forcedTokens = 4096}},
        // Recurrent and hybrid. No model is this deep, so each of lfm2's attention layers has the window, if there is
        // one.
        {.name = "lfm2", .window = {UINT32_MAX}, .recurrence = WithoutKeyHeads},
        {.name = "mamba", .recurrence = Only},
        {.name = "mamba2", .recurrence = Only},
        {.name = "rwkv6", .recurrence = Only},
        {.name = "rwkv6qwen2", .recurrence = Only},
        {.name = "rwkv7", .recurrence = Only},
        {.name = "arwkv7", .recurrence = Only},
        {.name = "falcon-h1", .recurrence = BesideAttention},
        {.name = "inkling2", .recurrence = BesideAttention},
        {.name = "inkling2_loop", .recurrence = BesideAttention},
        {.name = "zaya1", .recurrence = BesideAttention},
        {.name = "bailingmoe3", .recurrence = WithoutKeyHeads},
        {.name = "glm5-next", .recurrence = WithoutKeyHeads},
        {.name = "jamba", .recurrence = WithoutKeyHeads},
        {.name = "kimi-k3", .recurrence = WithoutKeyHeads},
        {.name = "kimi-k31", .recurrence = WithoutKeyHeads},
        {.name = "kimi-linear", .recurrence = WithoutKeyHeads},
        {.name = "lfm2moe", .recurrence = WithoutKeyHeads},
        {.name = "lfm3", .recurrence = WithoutKeyHeads},
        {.name = "metis16", .recurrence = WithoutKeyHeads},
        {.name = "plamo2", .recurrence = WithoutKeyHeads},
        {.name = "granitehybrid", .recurrence = WithoutKeyHeads, .logitScaling = Divides},
        {.name = "nemotron_h", .recurrence = WithoutKeyHeadsOrMlp},
        {.name = "nemotron_h_moe", .recurrence = WithoutKeyHeadsOrMlp},
        {.name = "clover_moe", .recurrence = BetweenFullLayers},
        {.name = "qwen3next", .recurrence = BetweenFullLayers},
        {.name = "qwen35", .recurrence = BetweenFullLayers},
        {.name = "qwen35moe", .recurrence = BetweenFullLayers},
        {.name = "qwen4exp", .recurrence = BetweenFullLayers, .pooledIndexRows = 2},
        {.name = "minimax-01", .recurrence = BetweenFullLayers, .fullInterval = 8},
        // Compressed caches, and indexers that only some layers have
        {.name = "deepseek4", .keepsLess = true},
        {.name = "deepseek41", .keepsLess = true},
        {.name = "glm-dsa", .keepsLess = true},
        {.name = "minimax-m3", .keepsLess = true},
        // Scaled logits
        {.name = "command-r", .logitScaling = Multiplies},
        {.name = "grok", .logitScaling = Multiplies},
        {.name = "muse-spark", .logitScaling = Multiplies},
        {.name = "talkie", .logitScaling = Multiplies},
        {.name = "granite", .logitScaling = Divides},
        {.name = "granitemoe", .logitScaling = Divides},
        {.name = "granite_swa", .logitScaling = Divides},
        {.name = "minicpm", .logitScaling = Divides},
        {.name = "graniteswitch", .hasRouterLayer = true, .logitScaling = Divides},
        // Encoders
        {.name = "bert", .use = Embeddings, .hasCache = false},
        {.name = "eurobert", .use = Embeddings, .hasCache = false},
        {.name = "gemma-embedding", .use = Embeddings, .hasCache = false},
        {.name = "gemma-embedding2", .use = Embeddings, .hasCache = false},
        {.name = "jina-bert-v2", .use = Embeddings, .hasCache = false},
        {.name = "jina-bert-v3", .use = Embeddings, .hasCache = false},
        {.name = "modern-bert", .use = Embeddings, .hasCache = false},
        {.name = "neo-bert", .use = Embeddings, .hasCache = false},
        {.name = "nomic-bert", .use = Embeddings, .hasCache = false},
        {.name = "nomic-bert-moe", .use = Embeddings, .hasCache = false},
        {.name = "llama-embed", .use = Embeddings},
        {.name = "t5encoder", .use = Embeddings},
        // Other uses
        {.name = "clef", .hasCache = false},
        {.name = "dream", .use = TextDiffusion, .hasCache = false},
        {.name = "llada", .use = TextDiffusion, .hasCache = false},
        {.name = "llada-moe", .use = TextDiffusion, .hasCache = false},
        {.name = "rnd1", .use = TextDiffusion, .hasCache = false},
        {.name = "pockettts", .use = Speech},
        {.name = "qwen3tts", .use = Speech},
        {.name = "zonos3", .use = Speech, .recurrence = BetweenFullLayers},
        {.name = "kokoro", .use = Speech, .hasCache = false},
        {.name = "tiny-voca", .use = Speech, .hasCache = false},
        {.name = "wavtokenizer-dec", .use = Vocoder, .hasCache = false},
        {.name = "dflash", .use = Draft, .logitScaling = Multiplies},
        {.name = "eagle3", .use = Draft, .draftType = "draft-eagle3"},
        {.name = "gemma4-assistant", .use = Draft, .draftType = "draft-mtp", .hasCache = false},
        {.name = "clip", .use = Projector},
        {.name = "controlvector", .use = ControlVector},
        // Not llama.cpp's
        {.name = "gptoss", .use = Ollama, .window = {2}},
        {.name = "mllama", .use = Ollama},
        {.name = "qwen25vl", .use = Ollama},
        {.name = "aura", .use = Images},
        {.name = "cosmos", .use = Images},
        {.name = "flux", .use = Images},
        {.name = "hidream", .use = Images},
        {.name = "hyvid", .use = Images},
        {.name = "ltxv", .use = Images},
        {.name = "lumina2", .use = Images},
        {.name = "qwen_image", .use = Images},
        {.name = "sd1", .use = Images},
        {.name = "sd3", .use = Images},
        {.name = "sdxl", .use = Images},
        {.name = "wan", .use = Images},
    };
    return table;
}

const ArchitectureRules& rulesOf(std::string_view architecture)
{
    static const ArchitectureRules plain;
    const auto found = std::ranges::find(architectureTable(), architecture, &ArchitectureRules::name);
    return found == architectureTable().end() ? plain : *found;
}

uint64_t figureIn(const Entry& entry)
{
    return static_cast<uint64_t>(std::clamp<int64_t>(entry.integer.value_or(0), 0, 1 << 20));
}

} // namespace

ModelKeys::ModelKeys(const Header& header)
    : m_header(header)
    , m_architecture(header.text("general.architecture"))
    , m_rules(&rulesOf(m_architecture))
{
}

const Entry* ModelKeys::find(std::string_view key) const
{
    return m_header.find(m_architecture + "." + std::string(key));
}

uint64_t ModelKeys::figure(std::string_view key, uint64_t fallback) const
{
    const Entry* entry = find(key);
    return entry ? figureIn(*entry) : fallback;
}

std::vector<uint64_t> ModelKeys::byLayer(std::string_view key) const
{
    const Entry* entry = find(key);
    if (!entry)
        return {};
    std::vector<uint64_t> figures(layers(), entry->items == 0 ? figureIn(*entry) : 0);
    if (entry->items > 0)
        std::ranges::transform(readItems(m_header, *entry, layers()), figures.begin(), figureIn);
    return figures;
}

uint64_t ModelKeys::mainLayers() const
{
    const uint64_t drafts = figure("nextn_predict_layers");
    return drafts < layers() ? layers() - drafts : layers();
}

double ModelKeys::logitScale() const
{
    const Entry* entry = find("logit_scale");
    const double scale = entry ? numberIn(entry->text).value_or(0) : 0;
    if (!std::isnormal(scale) || rules().logitScaling == LogitScaling::Ignored)
        return 1;
    return rules().logitScaling == LogitScaling::Divides ? 1 / scale : scale;
}

} // namespace tierscope::gguf
