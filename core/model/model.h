#pragma once

#include "model/target.h"

namespace tierscope {

/// A source, and the target that it is to be written as.
class Model {
public:
    Model(std::unique_ptr<const Source> source, std::unique_ptr<const Target> target)
        : m_source(std::move(source))
        , m_target(std::move(target))
    {
    }

    const Source& source() const { return *m_source; }
    const Target& target() const { return *m_target; }

    // The matrix has a row for each of the source's tensors, and a column for each of the target's tiers.
    const std::vector<Tensor>& tensors() const { return m_source->tensors(); }
    size_t indexOf(const Tensor& tensor) const { return m_source->indexOf(tensor); }
    const Format& format() const { return m_target->format(); }
    const Tiers& tiers() const { return format().tiers(); }
    size_t indexOf(const Tier& tier) const { return format().indexOf(tier); }

private:
    std::unique_ptr<const Source> m_source;
    /// It refers to the source, so it goes first.
    std::unique_ptr<const Target> m_target;
};

using ModelPtr = std::shared_ptr<const Model>;

} // namespace tierscope
