#include "checkpoint/tensor_map.h"

#include "base/text.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

namespace tierscope::checkpoint {

std::string plainNameOf(std::string_view name)
{
    static const std::array<std::pair<RE2, const char*>, 5> rules{{
        {R"((^|\.)((_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.)+)", R"(\1)"},
        {R"(^((module|base_model|model|language_model|text_model|transformer|gpt_neox|bert)\.)+)", ""},
        {R"(^((vision_tower|vision_model|visual)\.)+)", "vision."},
        {R"(LayerNorm\.gamma$)", "LayerNorm.weight"},
        {R"(LayerNorm\.beta$)", "LayerNorm.bias"},
    }};
    std::string plain(name);
    for (const auto& [pattern, replacement] : rules)
        RE2::GlobalReplace(&plain, pattern, replacement);
    return plain;
}

Arrays withPlainNames(const Arrays& arrays)
{
    static const RE2 buffer(R"(\.(inv_freq|masked_bias|attn\.bias|attention\.bias|position_ids|[kv]_scale)$)");
    Arrays plain;
    for (const auto& [name, array] : arrays) {
        if (RE2::PartialMatch(name, buffer))
            continue;
        const auto [place, isNew] = plain.emplace(plainNameOf(name), array);
        if (!isNew)
            failOn(array.file->location(),
                   fmt::format("tensors {} and {} stand for the same weight", place->second.name, name));
        place->second.name = name;
    }
    return plain;
}

const Array* TensorMap::find(const std::string& name) const
{
    const auto found = m_left.find(name);
    return found == m_left.end() ? nullptr : &found->second;
}

bool TensorMap::hasAny(const std::string& prefix) const
{
    const auto found = m_left.lower_bound(prefix);
    return found != m_left.end() && found->first.starts_with(prefix);
}

std::optional<Array> TensorMap::take(const std::string& name, const Sizes& shape)
{
    auto found = m_left.extract(name);
    if (!found) {
        m_missing.push_back(name);
        return std::nullopt;
    }
    const Array& array = found.mapped();
    if (!array.hasGgufType())
        failOn(
            array.file->location(),
            fmt::format("tensor {} is stored as {}, in a layout that Tierscope does not know", array.name, array.type));
    if (array.items() == 0)
        failOn(array.file->location(),
               fmt::format("tensor {} is empty, as DeepSpeed's ZeRO-3 saves weights that it has not gathered, so save "
                           "the model again with stage3_gather_16bit_weights_on_model_save, or run zero_to_fp32.py",
                           array.name));
    Shape wanted;
    std::set<std::string> keys;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        wanted.push_back(shape[axis].value);
        if (array.shape.size() != shape.size() || array.shape[axis] != wanted.back())
            keys.insert(shape[axis].keys.begin(), shape[axis].keys.end());
    }
    if (array.shape == wanted)
        return array;
    m_misshapen.push_back(fmt::format("tensor {} is {}, and {}should be {}", array.name, formatShape(array.shape),
                                      keys.empty() ? "" : fmt::format(R"(by "{}" it )", fmt::join(keys, R"(" and ")")),
                                      formatShape(wanted)));
    return std::nullopt;
}

Arrays TensorMap::remove(const std::string& prefix)
{
    Arrays removed;
    while (hasAny(prefix))
        removed.insert(m_left.extract(m_left.lower_bound(prefix)));
    return removed;
}

void TensorMap::check(const Config& config) const
{
    std::vector<std::string> faults;
    if (!m_misshapen.empty())
        faults.push_back(
            m_misshapen.front()
            + (m_misshapen.size() > 1 ? fmt::format(" ({} more have a wrong shape)", m_misshapen.size() - 1) : ""));
    if (!m_missing.empty())
        faults.push_back("they lack " + listOf(m_missing));
    std::vector<std::string> extra;
    for (const auto& [name, array] : m_left)
        extra.push_back(array.name);
    if (!extra.empty())
        faults.push_back("it has no place for " + listOf(extra));
    if (!faults.empty())
        config.fail(
            fmt::format("the weights beside it are not of the model that it describes: {}", fmt::join(faults, "; ")));
}

Module Module::layer(size_t number, std::string_view from) const
{
    return in(fmt::format("{}.{}.", from, number), fmt::format("blk.{}.", number));
}

void Module::put(const std::string& name, const Array& array) const
{
    static const RE2 wide("ffn_gate_inp|position_embd|token_types|patch_embd|patch_merger|conv1d|conv_dw|bias$");
    const bool mustBeWide = array.shape.size() < 2 || RE2::PartialMatch(name, wide);
    (*m_output)[m_to + name] = mustBeWide ? widened(array) : array;
}

void Module::tensor(const std::string& from, const std::string& to, const Sizes& shape, const Change& change) const
{
    if (const std::optional<Array> array = take(from, shape))
        put(to, change ? change(*array) : *array);
}

void Module::weight(const std::string& from, const std::string& to, const Sizes& shape, const Change& change) const
{
    tensor(from + ".weight", to + ".weight", shape, change);
}

void Module::biased(const std::string& from, const std::string& to, const Sizes& shape, bool hasBias,
                    const Change& change) const
{
    const std::optional<Array> array = take(from + ".weight", shape);
    if (array)
        put(to + ".weight", change ? change(*array) : *array);
    if (hasBias && find(from + ".bias"))
        tensor(from + ".bias", to + ".bias", {shape.front()}, change);
    else if (hasBias && array)
        put(to + ".bias", arrayOf(std::vector<float>(shape.front().value)));
}

void Module::stack(const std::string& prefix, const std::string& name, const std::string& to, const Sizes& shape) const
{
    std::vector<Array> experts;
    for (size_t number = 0; number < shape.front().value && !m_source->isHopeless(); ++number) {
        if (const auto expert =
                take(fmt::format("{}{}.{}.weight", prefix, number, name), {shape.begin() + 1, shape.end()}))
            experts.push_back(*expert);
    }
    if (experts.size() < shape.front().value)
        return;
    // A quantiser or an adapter may have passed over some.
    if (std::ranges::any_of(experts, [&](const Array& expert) { return expert.type != experts.front().type; }))
        std::ranges::transform(experts, experts.begin(), [](const Array& expert) { return widened(expert); });
    put(to + ".weight", stacked(std::move(experts)));
}

} // namespace tierscope::checkpoint
