#pragma once

#include "job.h"

#include <functional>
#include <numeric>

namespace capture {

/// Writes a model's greedy replies where a job has none yet, and then reads them. For each it sends the three arrays of
/// a written output in core/runtimes/outputs.h.
class Replier {
public:
    /// The original's likeliest tokens at each step are compared one by one, and the rest as a whole.
    static constexpr size_t kCompared = 32;

    Replier(llama_context* context, std::function<void()> fail)
        : m_context(context)
        , m_vocabulary(llama_model_get_vocab(llama_get_model(context)))
        , m_words(static_cast<size_t>(llama_vocab_n_tokens(m_vocabulary)))
        , m_batch(llama_batch_init(static_cast<int32_t>(llama_n_batch(context)), 0, 1))
        , m_fail(std::move(fail))
    {
    }
    Replier(const Replier&) = delete;
    Replier& operator=(const Replier&) = delete;
    ~Replier() { llama_batch_free(m_batch); }

    void run(const Job& job)
    {
        std::vector<Reply> replies = job.replies();
        if (job.steps() > 0)
            write(replies, job.steps());
        for (size_t number = 0; number < replies.size(); ++number) {
            Reply& reply = replies[number];
            read(reply,
                 job.steps() > 0 ? reply.tokens.size() - job.replies()[number].tokens.size()
                                 : reply.compared.size() / compared());
        }
        send('C', {});
    }

private:
    size_t compared() const { return std::min(kCompared, m_words - 1); }

    void add(const Tokens& tokens, size_t at, size_t sequence, bool wantsLogits)
    {
        const int32_t place = m_batch.n_tokens++;
        m_batch.token[place] = tokens[at];
        m_batch.pos[place] = static_cast<llama_pos>(at);
        m_batch.n_seq_id[place] = 1;
        m_batch.seq_id[place][0] = static_cast<llama_seq_id>(sequence);
        m_batch.logits[place] = wantsLogits ? 1 : 0;
    }

    void decode()
    {
        if (llama_decode(m_context, m_batch) != 0)
            m_fail();
        m_batch.n_tokens = 0;
    }

    /// All at once, which takes little longer than one.
    void write(std::vector<Reply>& replies, size_t steps)
    {
        std::vector<size_t> read(replies.size());
        for (size_t step = 0; step < steps; ++step) {
            std::vector<std::pair<Tokens*, int32_t>> open;
            for (size_t number = 0; number < replies.size(); ++number) {
                Tokens& tokens = replies[number].tokens;
                if (step > 0 && llama_vocab_is_eog(m_vocabulary, tokens.back()))
                    continue;
                for (size_t& at = read[number]; at < tokens.size(); ++at)
                    add(tokens, at, number, at + 1 == tokens.size());
                open.emplace_back(&tokens, m_batch.n_tokens - 1);
            }
            if (open.empty())
                return;
            decode();
            for (const auto& [tokens, place] : open) {
                const float* logits = llama_get_logits_ith(m_context, place);
                tokens->push_back(static_cast<llama_token>(std::max_element(logits, logits + m_words) - logits));
            }
        }
    }

    Tokens likeliestIn(const float* logits) const
    {
        Tokens tokens(m_words);
        std::iota(tokens.begin(), tokens.end(), 0);
        const auto end = tokens.begin() + static_cast<std::ptrdiff_t>(compared());
        std::partial_sort(tokens.begin(), end, tokens.end(),
                          [&](llama_token one, llama_token other) { return logits[one] > logits[other]; });
        return {tokens.begin(), end};
    }

    void read(Reply& reply, size_t steps)
    {
        llama_memory_clear(llama_get_memory(m_context), true);
        const size_t first = reply.tokens.size() - 1 - steps;
        for (size_t at = 0; at + 1 < reply.tokens.size(); ++at)
            add(reply.tokens, at, 0, at >= first);
        decode();
        std::vector<float> chances;
        for (size_t step = 0; step < steps; ++step) {
            const float* logits = llama_get_logits_ith(m_context, static_cast<int32_t>(first + step));
            if (reply.compared.size() == step * compared()) {
                const Tokens likeliest = likeliestIn(logits);
                reply.compared.insert(reply.compared.end(), likeliest.begin(), likeliest.end());
            }
            const double whole = logSumOf(logits, m_words);
            double rest = 1;
            for (size_t place = 0; place < compared(); ++place) {
                const double chance = logits[reply.compared[step * compared() + place]] - whole;
                chances.push_back(static_cast<float>(std::max(chance, -60.0)));
                rest -= std::exp(chance);
            }
            chances.push_back(static_cast<float>(std::log(std::max(rest, 1e-12))));
        }
        for (const std::vector<float>& values :
             {std::vector<float>(reply.tokens.begin(), reply.tokens.end()),
              std::vector<float>(reply.compared.begin(), reply.compared.end()), chances}) {
            send('X', {}, 1, static_cast<int64_t>(values.size()));
            sendBytes(values.data(), values.size() * sizeof(float));
        }
    }

    llama_context* m_context;
    const llama_vocab* m_vocabulary;
    size_t m_words;
    llama_batch m_batch;
    std::function<void()> m_fail;
};

} // namespace capture
