#pragma once

#include "job.h"

#include <ggml-backend.h>
#include <gguf.h>

#include <cstring>
#include <functional>
#include <iostream>
#include <memory>

namespace capture {

/// Keeps a model loaded while tensors in its file are overwritten. For each line of standard input, which names those
/// that have changed, it sends the KL divergence from the model as it first was.
class Prober {
public:
    explicit Prober(const std::string& path)
        : m_path(std::filesystem::u8path(path))
    {
    }

    /// libllama lists its weights in no installed header, but its graph reads them all.
    static bool onNode(ggml_tensor* node, bool /*isAsking*/, void* self)
    {
        for (ggml_tensor* source : node->src) {
            ggml_tensor* owner = source && source->view_src ? source->view_src : source;
            if (owner && owner->buffer
                && ggml_backend_buffer_get_usage(owner->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
                static_cast<Prober*>(self)->m_weights[owner->name].insert(owner);
        }
        return false;
    }

    /// `read` runs a chunk, and keeps the logits from the given place on.
    void run(llama_context* context, const Job& job, const std::function<void(const Tokens&, size_t)>& read)
    {
        const auto words = static_cast<size_t>(llama_vocab_n_tokens(llama_model_get_vocab(llama_get_model(context))));
        const auto forEachScored = [&](const std::function<void(const float*, double)>& take) {
            for (const Tokens& chunk : job.chunks()) {
                const size_t first = std::min(kLeastContext, chunk.size() / 2);
                read(chunk, first);
                for (size_t at = first; at + 1 < chunk.size(); ++at) {
                    const float* logits = llama_get_logits_ith(context, static_cast<int32_t>(at));
                    take(logits, logSumOf(logits, words));
                }
            }
        };
        // For more tokens a GPU borrows the host's weights, and the graph would show only its copies.
        read({job.chunks().front().front()}, 0);
        std::vector<Likely> original;
        forEachScored([&](const float* logits, double whole) {
            Likely& likely = original.emplace_back();
            for (size_t token = 0; token < words; ++token) {
                if (!(logits[token] - whole <= kLeastChance))
                    likely.emplace_back(token, static_cast<float>(logits[token] - whole));
            }
        });
        reply(0);
        for (std::string line; std::getline(std::cin, line);) {
            std::istringstream names(line);
            for (std::string name; names >> name;)
                reload(name);
            double sum = 0;
            forEachScored([&, next = original.begin()](const float* logits, double whole) mutable {
                for (const auto& [token, chance] : *next++)
                    sum += std::exp(chance) * (chance - (logits[token] - whole));
            });
            reply(sum / static_cast<double>(original.size()));
        }
    }

private:
    /// Tokens with their log-probabilities.
    using Likely = std::vector<std::pair<uint32_t, float>>;
    /// llama-perplexity's, so that the two sum alike.
    static constexpr double kLeastChance = -16;
    /// Tokens with less before them are not scored. llama-perplexity runs half of each chunk for nothing.
    static constexpr size_t kLeastContext = 16;

    static void reply(double divergence)
    {
        const auto value = static_cast<float>(divergence);
        send('X', {}, 1, 1);
        sendBytes(&value, sizeof value);
        std::fflush(stdout);
    }

    void reload(const std::string& name)
    {
        for (ggml_tensor* weight : m_weights[name]) {
            // A mapping of the file has changed with it.
            if (std::strstr(ggml_backend_buffer_name(weight->buffer), "Mapped"))
                continue;
            if (!m_header)
                m_header.reset(gguf_init_from_file(m_path.u8string().c_str(), {true, nullptr}));
            const int64_t index = m_header ? gguf_find_tensor(m_header.get(), name.c_str()) : -1;
            std::vector<char> bytes(ggml_nbytes(weight));
            std::ifstream file(m_path, std::ios::binary);
            if (index < 0
                || !file.seekg(static_cast<std::streamoff>(gguf_get_data_offset(m_header.get())
                                                           + gguf_get_tensor_offset(m_header.get(), index)))
                        .read(bytes.data(), static_cast<std::streamsize>(bytes.size())))
                throw std::runtime_error("its scratch copy's " + name + " could not be read");
            ggml_backend_tensor_set(weight, bytes.data(), 0, bytes.size());
        }
    }

    std::filesystem::path m_path;
    std::unique_ptr<gguf_context, void (*)(gguf_context*)> m_header{nullptr, gguf_free};
    /// A tied head may be loaded twice.
    std::map<std::string, std::set<ggml_tensor*>> m_weights;
};

} // namespace capture
