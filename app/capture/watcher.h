#pragma once

#include "records.h"

#include <ggml-backend.h>

#include <map>
#include <set>
#include <vector>

namespace capture {

/// Sends what the wanted weights are multiplied with, as llama.cpp computes its graph.
class Watcher {
public:
    explicit Watcher(std::set<std::string> wanted)
        : m_wanted(std::move(wanted))
    {
    }

    void startChunk() { m_readers.clear(); }

    /// llama.cpp first asks whether a node is wanted, and calls again once such a node has been computed.
    static bool onNode(ggml_tensor* node, bool isAsking, void* self)
    {
        auto& watcher = *static_cast<Watcher*>(self);
        if (isAsking)
            return watcher.wants(*node);
        watcher.sendInput(*node);
        return true;
    }

private:
    /// A copy on a device is called "CUDA0#name#0".
    static std::string nameOf(const ggml_tensor& weight)
    {
        const std::string name = weight.name;
        const size_t start = name.find('#') + 1;
        return name.substr(start, name.find('#', start) - start);
    }

    static const ggml_tensor* picksOf(const ggml_tensor& node)
    {
        return node.op == GGML_OP_MUL_MAT_ID ? node.src[2] : nullptr;
    }

    bool wants(ggml_tensor& node)
    {
        const bool isProduct =
            node.op == GGML_OP_MUL_MAT || node.op == GGML_OP_MUL_MAT_ID || (node.op == GGML_OP_NONE && &node == m_head);
        if (!isProduct || !node.src[0] || !node.src[1] || node.src[1]->type != GGML_TYPE_F32
            || node.src[1]->nb[0] != sizeof(float))
            return false;
        const std::string name = nameOf(*node.src[0]);
        if (m_wanted.count(name) == 0 || ggml_nelements(node.src[1]) == 0)
            return false;
        // Nothing reads the logits, and in a small model they are a third of the work.
        if (std::string(node.name) == "result_output" && !picksOf(node)) {
            m_head = &node;
            node.op = GGML_OP_NONE;
        }
        const auto [first, isNew] = m_readers.try_emplace({node.src[1], picksOf(node)}, name);
        if (!isNew)
            send('S', name + '\0' + first->second);
        return isNew;
    }

    static const char* bytesOf(const ggml_tensor& tensor, std::vector<char>& copy)
    {
        const ggml_tensor& owner = tensor.view_src ? *tensor.view_src : tensor;
        if (ggml_backend_buffer_is_host(owner.buffer))
            return static_cast<const char*>(tensor.data);
        copy.resize(ggml_nbytes(&tensor));
        ggml_backend_tensor_get(&tensor, copy.data(), 0, copy.size());
        return copy.data();
    }

    static size_t offsetOfRow(const ggml_tensor& tensor, int64_t row)
    {
        size_t offset = 0;
        for (int axis = 1; axis < GGML_MAX_DIMS; row /= tensor.ne[axis++])
            offset += static_cast<size_t>(row % tensor.ne[axis]) * tensor.nb[axis];
        return offset;
    }

    std::vector<int32_t> expertsOf(const ggml_tensor& node)
    {
        std::vector<int32_t> experts;
        const ggml_tensor& input = *node.src[1];
        if (const ggml_tensor* picks = picksOf(node)) {
            const char* bytes = bytesOf(*picks, m_copy);
            for (int64_t token = 0; token < ggml_nrows(picks); ++token) {
                const auto* row = reinterpret_cast<const int32_t*>(bytes + offsetOfRow(*picks, token));
                experts.insert(experts.end(), row, row + picks->ne[0]);
            }
        } else if (const int64_t matrices = node.src[0]->ne[2]; matrices > 1) {
            // A matrix for each attention head.
            for (int64_t row = 0; row < ggml_nrows(&input); ++row)
                experts.push_back(static_cast<int32_t>(row / input.ne[1] % input.ne[2] * matrices / input.ne[2]));
        }
        return experts;
    }

    void sendInput(const ggml_tensor& node)
    {
        const ggml_tensor& input = *node.src[1];
        const std::vector<int32_t> experts = expertsOf(node);
        const char* bytes = bytesOf(input, m_copy);
        send('X', nameOf(*node.src[0]), ggml_nrows(&input), input.ne[0], experts.size());
        if (ggml_is_contiguous(&input)) {
            sendBytes(bytes, ggml_nbytes(&input));
        } else {
            for (int64_t row = 0; row < ggml_nrows(&input); ++row)
                sendBytes(bytes + offsetOfRow(input, row), static_cast<size_t>(input.ne[0]) * sizeof(float));
        }
        if (!experts.empty())
            sendBytes(experts.data(), experts.size() * sizeof(int32_t));
    }

    std::set<std::string> m_wanted;
    /// The first weight of this chunk to read each input with each choice of experts.
    std::map<std::pair<const ggml_tensor*, const ggml_tensor*>, std::string> m_readers;
    /// The graph may be used again, with this node as it was left.
    const ggml_tensor* m_head = nullptr;
    std::vector<char> m_copy;
};

} // namespace capture
