#include "onnx/web/web_config.h"

#include "onnx/weights/naming.h"

namespace tierscope::onnx {
namespace {

using nlohmann::json;

constexpr const char* kPageBlock = "transformers.js_config";
constexpr const char* kDevicesKey = "device_config";
constexpr const char* kDataKey = "use_external_data_format";
constexpr const char* kCacheKey = "kv_cache_dtype";
constexpr const char* kDtypeKey = "dtype";

json memberOf(const json& object, const std::string& key)
{
    return object.is_object() ? object.value(key, json()) : json();
}

/// The block itself, and the parts of it that take its place on some devices.
std::vector<json*> settingsIn(json& config)
{
    std::vector<json*> all;
    if (!memberOf(config, kPageBlock).is_object())
        return all;
    json& block = *all.emplace_back(&config[kPageBlock]);
    if (memberOf(block, kDevicesKey).is_object()) {
        for (json& device : block[kDevicesKey]) {
            if (device.is_object())
                all.push_back(&device);
        }
    }
    return all;
}

void declareChunks(json& settings, const VariantKeys& variant)
{
    json counts = memberOf(settings, kDataKey);
    for (const auto& [file, chunks] : variant.chunks) {
        const std::string base = variantOf(file).base;
        // A lone value holds for every file, and a base name for all its variants.
        if (!counts.is_object() && !counts.is_null()) {
            const json forAll = std::exchange(counts, json::object());
            for (const auto& each : variant.chunks)
                counts[variantOf(each.first).base] = forAll;
        }
        if (chunks > 0 || counts.contains(file) || counts.contains(base))
            counts[file] = chunks;
    }
    if (!counts.is_null())
        settings[kDataKey] = counts;
}

void declareCache(json& settings, const VariantKeys& variant)
{
    const std::string dtype = variant.dtype.empty() ? "fp32" : variant.dtype;
    json types = memberOf(settings, kCacheKey).is_object() ? settings[kCacheKey] : json::object();
    types.erase(dtype);
    if (variant.hasHalfCache)
        types[dtype] = "float16";
    settings.erase(kCacheKey);
    if (!types.empty())
        settings[kCacheKey] = types;
}

} // namespace

bool declaresDataFiles(const json& config)
{
    json copy = config;
    return std::ranges::any_of(settingsIn(copy), [](const json* settings) { return settings->contains(kDataKey); });
}

bool declaresHalfCache(const json& config, const std::string& dtype)
{
    const json types = memberOf(memberOf(config, kPageBlock), kCacheKey);
    return (types.is_object() ? memberOf(types, dtype) : types) == "float16";
}

bool describesSameModel(json left, json right)
{
    if (!left.is_object() || !right.is_object())
        return false;
    left.erase(kPageBlock);
    right.erase(kPageBlock);
    return left == right;
}

json withoutVariants(json config)
{
    for (json* settings : settingsIn(config)) {
        for (const char* key : {kDataKey, kCacheKey, kDtypeKey})
            settings->erase(key);
    }
    return config;
}

json withVariant(json config, const VariantKeys& variant)
{
    if (!memberOf(config, kPageBlock).is_object())
        config[kPageBlock] = json::object();
    for (json* settings : settingsIn(config)) {
        const bool isBlock = settings == &config[kPageBlock];
        if (isBlock || settings->contains(kDataKey))
            declareChunks(*settings, variant);
        if (isBlock || settings->contains(kCacheKey))
            declareCache(*settings, variant);
        if (isBlock && !variant.dtype.empty() && !settings->contains(kDtypeKey))
            (*settings)[kDtypeKey] = variant.dtype;
    }
    return config;
}

} // namespace tierscope::onnx
