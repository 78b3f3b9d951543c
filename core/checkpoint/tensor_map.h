#pragma once

#include "checkpoint/array.h"
#include "checkpoint/config.h"

namespace tierscope::checkpoint {

/// Without what trainers, compilers and outer models put round it: "layers.3.mlp.up_proj.weight", or
/// "vision.encoder.layers.0.mlp.fc1.bias" for any vision tower.
std::string plainNameOf(std::string_view name);
/// Under their plain names, and without the buffers that older checkpoints saved.
Arrays withPlainNames(const Arrays& arrays);

using Sizes = std::vector<Size>;

/// A checkpoint's tensors, of which a family takes each that it declares. What is missing, misshapen or left over is
/// gathered, and told at once.
class TensorMap {
public:
    explicit TensorMap(Arrays arrays)
        : m_left(std::move(arrays))
    {
    }

    /// Null if there is none.
    const Array* find(const std::string& name) const;
    bool hasAny(const std::string& prefix) const;
    /// Nothing if it is not there with this shape.
    std::optional<Array> take(const std::string& name, const Sizes& shape);
    /// All whose names start so.
    Arrays remove(const std::string& prefix);
    /// Throws unless each tensor was taken, and each that was asked for was there.
    void check(const Config& config) const;
    /// Whether it is no use to ask for more.
    bool isHopeless() const { return m_missing.size() + m_misshapen.size() >= 10'000; }

private:
    Arrays m_left;
    std::vector<std::string> m_missing;
    std::vector<std::string> m_misshapen;
};

/// Rearranges a tensor that has its declared shape.
using Change = std::function<Array(const Array&)>;

/// One module of a checkpoint, such as "layers.3.", and where its tensors go in a GGUF file, such as "blk.3.".
class Module {
public:
    Module(TensorMap& source, Arrays& output, std::string from = {}, std::string to = {})
        : m_source(&source)
        , m_output(&output)
        , m_from(std::move(from))
        , m_to(std::move(to))
    {
    }

    Module in(const std::string& from, const std::string& to = {}) const
    {
        return {*m_source, *m_output, m_from + from, m_to + to};
    }
    /// "layers.3." to "blk.3."
    Module layer(size_t number, std::string_view from = "layers") const;

    const Array* find(const std::string& name) const { return m_source->find(m_from + name); }
    bool has(const std::string& prefix) const { return m_source->hasAny(m_from + prefix); }
    void drop(const std::string& prefix) const { m_source->remove(m_from + prefix); }
    std::optional<Array> take(const std::string& name, const Sizes& shape) const
    {
        return m_source->take(m_from + name, shape);
    }
    /// Widens what llama.cpp reads only as F32.
    void put(const std::string& name, const Array& array) const;

    void tensor(const std::string& from, const std::string& to, const Sizes& shape, const Change& change = {}) const;
    /// These two add ".weight" to both names.
    void weight(const std::string& from, const std::string& to, const Sizes& shape, const Change& change = {}) const;
    /// With a bias along its first dimension if `hasBias`. transformers takes a missing one for zeros.
    void biased(const std::string& from, const std::string& to, const Sizes& shape, bool hasBias = true,
                const Change& change = {}) const;
    /// "<prefix>0.<name>.weight" and so on, as one tensor.
    void stack(const std::string& prefix, const std::string& name, const std::string& to, const Sizes& shape) const;

private:
    TensorMap* m_source;
    Arrays* m_output;
    std::string m_from;
    std::string m_to;
};

} // namespace tierscope::checkpoint
