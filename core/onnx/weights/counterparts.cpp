#include "onnx/weights/counterparts.h"

#include "onnx/weights/naming.h"

#include <charconv>

namespace tierscope::onnx {
namespace {

/// 0 for "w", and 1 for the id "w#2".
size_t repeatOf(const Tensor& tensor)
{
    size_t number = 1;
    if (tensor.id.size() > tensor.name.size())
        std::from_chars(&tensor.id[tensor.name.size() + 1], tensor.id.data() + tensor.id.size(), number);
    return number - 1;
}

} // namespace

Counterparts::Counterparts(const std::vector<Tensor>& tensors)
{
    for (const Tensor& tensor : tensors) {
        m_byStem[withoutQuantiserSuffix(tensor.name)].push_back(&tensor);
        m_byLabel[tensor.label].push_back(&tensor);
    }
}

const Tensor* Counterparts::find(const Tensor& original) const
{
    const auto fits = [&](const Tensor* tensor) { return tensor->weights() == original.weights(); };
    if (const auto named = m_byStem.find(withoutQuantiserSuffix(original.name)); named != m_byStem.end()) {
        const std::vector<const Tensor*>& tensors = named->second;
        // Where a name is repeated, the order tells which is meant, even if only some were renamed.
        const size_t place = repeatOf(original);
        if (place < tensors.size() && fits(tensors[place]))
            return tensors[place];
    }
    const auto labelled = m_byLabel.find(original.label);
    return labelled != m_byLabel.end() && labelled->second.size() == 1 && fits(labelled->second.front())
        ? labelled->second.front()
        : nullptr;
}

} // namespace tierscope::onnx
