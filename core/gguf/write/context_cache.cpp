// The sizes follow llama.cpp 1.0.0, and the tests compare them with its load log.
#include "gguf/write/context_cache.h"

#include "base/bytes.h"

#include <algorithm>
#include <bit>

namespace tierscope::gguf {
namespace {

constexpr uint64_t kCacheItemBytes = 2;
constexpr uint64_t kStateItemBytes = 4;

/// The figures that may differ from layer to layer.
class LayerKeys {
public:
    explicit LayerKeys(const ModelKeys& keys)
        : m_keys(keys)
        , m_rules(keys.rules())
        , m_keyHeads(
              keys.byLayer(keys.find("attention.head_count_kv") ? "attention.head_count_kv" : "attention.head_count"))
        , m_mlpWidths(keys.byLayer("feed_forward_length"))
        , m_recurrent(keys.byLayer("attention.recurrent_layers"))
        , m_sources(keys.byLayer("attention.kv_source_map"))
        , m_indexed(keys.byLayer("attention.indexer.types"))
        , m_interval(keys.figure("full_attention_interval",
                                 m_rules.recurrence == Recurrence::BetweenFullLayers ? m_rules.fullInterval : 0))
        , m_firstShared(m_rules.sharesFrom > 0
                            ? m_rules.sharesFrom
                            : keys.layers() - std::min(keys.figure("attention.shared_kv_layers"), keys.layers()))
    {
        m_keyHeads.resize(keys.layers());
        m_mlpWidths.resize(keys.layers());
        findWindows();
    }

    uint64_t keyHeads(size_t layer) const { return std::min(m_keyHeads[layer], ModelKeys::kMostLayers); }
    uint64_t windowTokens() const { return m_windowTokens; }
    bool hasWindow(size_t layer) const { return !m_windowed.empty() && m_windowed[layer] != 0; }
    bool hasIndexer(size_t layer) const { return m_indexed.empty() ? !hasWindow(layer) : m_indexed[layer] != 0; }
    bool hasOwnCache(size_t layer) const
    {
        return m_sources.empty() ? layer < m_firstShared : m_sources[layer] == layer;
    }
    bool attends(size_t layer) const { return m_rules.recurrence == Recurrence::BesideAttention || !hasState(layer); }

    bool hasState(size_t layer) const
    {
        switch (m_rules.recurrence) {
        case Recurrence::Only:
        case Recurrence::BesideAttention: return true;
        case Recurrence::WithoutKeyHeads: return m_keyHeads[layer] == 0;
        case Recurrence::WithoutKeyHeadsOrMlp: return m_keyHeads[layer] == 0 && m_mlpWidths[layer] == 0;
        default: break;
        }
        if (!m_recurrent.empty())
            return m_recurrent[layer] != 0;
        return m_interval > 0 ? (layer + 1) % m_interval != 0 : m_keyHeads[layer] == 0;
    }

    /// The file names a window or a state, and neither it nor the table says in which layers.
    bool isUnexplained() const
    {
        const bool namesStates = !m_recurrent.empty() || m_interval > 0 || std::ranges::count(m_keyHeads, 0) > 0;
        return m_rules.name.empty()
            && ((m_windowTokens > 0 && m_windowed.empty()) || (m_keys.find("ssm.state_size") && !namesStates));
    }

private:
    void findWindows()
    {
        const WindowRule& rule = m_rules.window;
        m_windowTokens = m_keys.figure("attention.sliding_window", rule.tokens);
        if (m_windowTokens == 0 || (rule.onlyDepth > 0 && rule.onlyDepth != m_keys.mainLayers()))
            return;
        m_windowTokens = rule.forcedTokens > 0 ? rule.forcedTokens : m_windowTokens;
        // Either a flag for each layer, or a period.
        constexpr std::string_view key = "attention.sliding_window_pattern";
        if (const Entry* pattern = m_keys.find(key); pattern && pattern->items > 0) {
            m_windowed = m_keys.byLayer(key);
        } else if (rule.period > 0) {
            const uint64_t period = m_keys.figure(key, rule.period);
            for (uint64_t layer = 0; layer < m_keys.layers(); ++layer)
                m_windowed.push_back(period == 0 || layer % period != (rule.startsFull ? 0 : period - 1) ? 1 : 0);
        }
    }

    const ModelKeys& m_keys;
    const ArchitectureRules& m_rules;
    std::vector<uint64_t> m_keyHeads;
    std::vector<uint64_t> m_mlpWidths;
    std::vector<uint64_t> m_recurrent;
    std::vector<uint64_t> m_sources;
    std::vector<uint64_t> m_indexed;
    std::vector<uint64_t> m_windowed;
    uint64_t m_interval;
    uint64_t m_firstShared;
    uint64_t m_windowTokens = 0;
};

/// The values that one head keeps for a token, and that one recurrent layer keeps in all.
struct CacheWidths {
    uint64_t head = 0;
    uint64_t windowHead = 0;
    uint64_t indexer = 0;
    uint64_t state = 0;
    uint64_t queries = 0;
    uint64_t oddLength = 0;
    uint64_t rotations = 0;
};

uint64_t stateWidthOf(const ModelKeys& keys, uint64_t heads, uint64_t keyLength)
{
    const uint64_t width = keys.figure("embedding_length");
    const auto earlierTokens = [&](std::string_view kernel, uint64_t usual) {
        return std::clamp<uint64_t>(keys.figure(kernel, usual), 1, 256) - 1;
    };
    // RWKV
    if (const uint64_t size = keys.figure("wkv.head_size"))
        return width * (keys.figure("token_shift_count", 2) + size);
    // A short convolution alone
    if (keys.find("shortconv.l_cache"))
        return width * earlierTokens("shortconv.l_cache", 1);
    // Kimi's delta attention, with a convolution each for queries, keys and values
    if (const uint64_t size = keys.figure("kda.head_dim"))
        return heads * size * (3 * earlierTokens("ssm.conv_kernel", 4) + size);
    // Mamba, and the gated delta nets that reuse its keys
    if (const uint64_t size = keys.figure("ssm.state_size")) {
        const uint64_t inner = keys.figure("ssm.inner_size");
        return earlierTokens("ssm.conv_kernel", 1) * (inner + 2 * keys.figure("ssm.group_count") * size) + size * inner;
    }
    // Linear attention
    return keys.rules().recurrence == Recurrence::BetweenFullLayers ? heads * keyLength * keyLength : 0;
}

/// Keys are rotated in the longest runs that are a power of two, and values in runs of 64.
uint64_t rotationValuesOf(uint64_t key, uint64_t value)
{
    constexpr uint64_t shortest = 64;
    const auto rotates = [](uint64_t length) { return length > 0 && length % shortest == 0; };
    const uint64_t keyRun = rotates(key) ? uint64_t{1} << std::min(std::countr_zero(key), 16) : 0;
    return keyRun * keyRun + (rotates(value) ? shortest * shortest : 0);
}

CacheWidths cacheWidthsOf(const ModelKeys& keys)
{
    const std::vector<uint64_t> queryHeads = keys.byLayer("attention.head_count");
    const auto first = std::ranges::find_if(queryHeads, [](uint64_t count) { return count > 0; });
    const uint64_t heads = first == queryHeads.end() ? 0 : *first;
    const uint64_t usual = heads > 0 ? keys.figure("embedding_length") / heads : 0;
    const uint64_t key = keys.figure("attention.key_length", usual);
    const uint64_t value = keys.figure("attention.value_length", usual);
    // With latent attention the values are a part of the keys.
    const bool isLatent = keys.figure("attention.key_length_mla") > 0;
    CacheWidths widths{.head = key + (isLatent ? 0 : value),
                       .windowHead = keys.figure("attention.key_length_swa", key)
                           + (isLatent ? 0 : keys.figure("attention.value_length_swa", value)),
                       .indexer = keys.figure("attention.indexer.key_length"),
                       .state = stateWidthOf(keys, heads, key),
                       .queries = heads * key,
                       .rotations = rotationValuesOf(key, isLatent ? 0 : value)};
    for (const uint64_t length :
         {key, value, keys.figure("attention.key_length_swa"), keys.figure("attention.value_length_swa")})
        widths.oddLength = length % 32 == 0 ? widths.oddLength : length;
    if (keys.figure("attention.indexer.kpool") > 0)
        widths.indexer *= keys.rules().pooledIndexRows;
    // Outside hybrids, an indexer's cache has the main one's form, and so room for values that it never uses.
    if (widths.indexer > 0 && !isLatent && keys.rules().recurrence == Recurrence::None)
        widths.indexer += value;
    return widths;
}

bool keepsContext(const ModelKeys& keys, Use use)
{
    // These hybrids read a whole prompt at once where they are not causal.
    const bool isHybridEncoder = keys.figure("attention.causal", 1) == 0
        && (keys.architecture() == "lfm3" || keys.figure("decision.block_count") > 0);
    return keys.rules().hasCache && !isHybridEncoder && use != Use::Adapter && use != Use::Vocabulary;
}

uint64_t cellsFor(uint64_t tokens)
{
    return roundUp(tokens, 256);
}

} // namespace

uint64_t ContextCache::bytesFor(const Placement& placement) const
{
    // For 32 values
    constexpr std::array<uint64_t, 3> blockBytes{64, 34, 18};
    const uint64_t halves = fullBytes * cellsFor(placement.contextTokens)
        + windowBytes * cellsFor(std::min(placement.contextTokens, windowTokens + kBatchTokens));
    return halves / blockBytes[0] * blockBytes.at(static_cast<size_t>(placement.cacheType));
}

uint64_t ContextCache::maskTokensFor(const Placement& placement) const
{
    const uint64_t tokens = (fullBytes > 0 ? cellsFor(placement.contextTokens) : 0)
        + (windowBytes > 0 ? cellsFor(std::min(placement.contextTokens, windowTokens + kBatchTokens)) : 0);
    // An encoder attends within the batch.
    return tokens == 0 && stateBytes == 0 ? kBatchTokens : isShared ? 2 * tokens : tokens;
}

ContextCache contextCacheOf(const ModelKeys& keys, Use use)
{
    const CacheWidths widths = cacheWidthsOf(keys);
    if (!keepsContext(keys, use))
        return {.queryWidth = widths.queries};
    const LayerKeys layers(keys);
    ContextCache cache{.windowTokens = layers.windowTokens(),
                       .isUpperBound = keys.rules().keepsLess || layers.isUnexplained(),
                       .oddHeadLength = widths.oddLength,
                       .queryWidth = widths.queries};
    // A layer that is run several times keeps a cache for each.
    const uint64_t loops = std::clamp<uint64_t>(keys.figure("num_loops", keys.figure("loop.count", 1)), 1, 512);
    const uint64_t loopStart = keys.figure("loop.start");
    const uint64_t loopEnd = keys.figure("loop.end", keys.layers());
    const uint64_t count = keys.mainLayers();
    for (size_t layer = 0; layer < count; ++layer) {
        const uint64_t runs = layer >= loopStart && layer < loopEnd ? loops : 1;
        if (layers.hasState(layer))
            cache.stateBytes += runs * widths.state * kStateItemBytes;
        if (!layers.attends(layer))
            continue;
        if (layers.hasIndexer(layer))
            cache.fullBytes += runs * widths.indexer * kCacheItemBytes;
        cache.isShared |= !layers.hasOwnCache(layer);
        const uint64_t itemBytes = layers.hasOwnCache(layer) ? runs * layers.keyHeads(layer) * kCacheItemBytes : 0;
        cache.rotationBytes += itemBytes > 0 ? runs * widths.rotations * sizeof(float) : 0;
        if (layers.hasWindow(layer))
            cache.windowBytes += itemBytes * widths.windowHead;
        else
            cache.fullBytes += itemBytes * widths.head;
    }
    if (keys.rules().hasRouterLayer)
        cache.fullBytes += widths.head * kCacheItemBytes;
    return cache;
}

} // namespace tierscope::gguf
