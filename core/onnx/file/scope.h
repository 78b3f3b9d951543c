#pragma once

#include <string>
#include <unordered_map>

namespace tierscope::onnx {

/// What is known about a graph's values. A body sees the names of the graphs around it, but not those of its siblings.
template <typename Value>
class Scope {
public:
    explicit Scope(const Scope* outer)
        : m_outer(outer)
    {
    }

    void set(const std::string& name, Value value) { m_values.insert_or_assign(name, std::move(value)); }

    const Value* find(const std::string& name) const
    {
        const auto found = m_values.find(name);
        if (found != m_values.end())
            return &found->second;
        return m_outer ? m_outer->find(name) : nullptr;
    }

private:
    const Scope* m_outer;
    std::unordered_map<std::string, Value> m_values;
};

} // namespace tierscope::onnx
