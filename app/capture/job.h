#pragma once

#include "records.h"

#include <llama.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>
#include <vector>

namespace capture {

using Tokens = std::vector<llama_token>;

/// What turns logits into log-probabilities, when it is taken from each.
inline double logSumOf(const float* logits, size_t count)
{
    const double top = *std::max_element(logits, logits + count);
    double sum = 0;
    for (size_t at = 0; at < count; ++at)
        sum += std::exp(logits[at] - top);
    return top + std::log(sum);
}

struct Reply {
    /// With the prompt, which is all that there is until the model has replied.
    Tokens tokens;
    Tokens compared;
};

/// The job's file is pairs of a key and a value, each ended by a NUL:
///   context, tokens, first   tokens in a chunk, the most in all, and the chunk to start at
///   tensor                   a weight whose inputs are wanted
///   text                     joins the running text, which is cut into chunks
///   chat, role, says         likewise a conversation, and each of its messages
///   alone                    a chunk of its own
///   spread                   has the chunks run in an order of which any start covers them all
/// Or, for replies.h:
///   steps, ask               the most tokens in a reply, and a user's message to reply to
///   known, compared          a chat's tokens, and those to compare at each step of its reply, with spaces between
/// Or, for prober.h:
///   probe                    a text, which is cut into chunks as llama-perplexity cuts it
class Job {
public:
    Job(const std::string& path, const llama_model* model)
        : m_model(model)
        , m_vocabulary(llama_model_get_vocab(model))
    {
        if (llama_vocab_type(m_vocabulary) == LLAMA_VOCAB_TYPE_NONE)
            throw std::runtime_error("it has no tokenizer, so it cannot be run on text");
        std::ifstream file(std::filesystem::u8path(path), std::ios::binary);
        for (std::string key, value; std::getline(file, key, '\0') && std::getline(file, value, '\0');)
            take(key, value);
        endChat();
        cutRunningText();
        if (m_spreads)
            spreadChunks();
    }

    const std::set<std::string>& tensors() const { return m_tensors; }
    const std::vector<Tokens>& chunks() const { return m_chunks; }
    size_t firstChunk() const { return m_firstChunk; }
    bool probes() const { return m_probes; }
    size_t steps() const { return m_steps; }
    const std::vector<Reply>& replies() const { return m_replies; }

private:
    void take(const std::string& key, const std::string& value)
    {
        if (key == "role" || key == "says")
            return m_chat.push_back(value);
        endChat();
        const auto trained = static_cast<size_t>(llama_model_n_ctx_train(m_model));
        if (key == "context")
            m_context = std::min<size_t>(std::stoull(value), trained > 1 ? trained : SIZE_MAX);
        else if (key == "tokens")
            m_tokensLeft = std::stoull(value);
        else if (key == "first")
            m_firstChunk = std::stoull(value);
        else if (key == "tensor")
            m_tensors.insert(value);
        else if (key == "text")
            addToRunningText(value + "\n\n");
        else if (key == "alone" && m_tokensLeft > 0)
            addChunk(tokensOf(value, true));
        else if (key == "spread")
            m_spreads = true;
        else if (key == "probe")
            cutToProbe(value);
        else if (key == "steps")
            m_steps = std::stoull(value);
        else if (key == "ask")
            m_replies.push_back({promptFor(value), {}});
        else if (key == "known")
            m_replies.push_back({numbersIn(value), {}});
        else if (key == "compared")
            m_replies.at(m_replies.size() - 1).compared = numbersIn(value);
    }

    Tokens numbersIn(const std::string& text) const
    {
        std::istringstream stream(text);
        Tokens tokens{std::istream_iterator<llama_token>(stream), {}};
        if (tokens.empty() || *std::max_element(tokens.begin(), tokens.end()) >= llama_vocab_n_tokens(m_vocabulary))
            throw std::runtime_error("its vocabulary is not the original's, so it is not a version of it");
        return tokens;
    }

    /// Empty if libllama does not know the model's template.
    std::string laidOut(const std::vector<llama_chat_message>& messages, bool asks) const
    {
        const char* own = llama_model_chat_template(m_model, nullptr);
        std::string text;
        const auto apply = [&] {
            return llama_chat_apply_template(own, messages.data(), messages.size(), asks, text.data(),
                                             static_cast<int32_t>(text.size()));
        };
        text.resize(static_cast<size_t>(own ? std::max(apply(), 0) : 0));
        if (!text.empty())
            apply();
        return text;
    }

    Tokens promptFor(const std::string& message) const
    {
        const std::string text = laidOut({{"user", message.c_str()}}, true);
        if (text.empty())
            throw std::runtime_error("libllama does not know its chat template");
        return tokensOf(text, true);
    }

    /// By multiples of the golden ratio.
    void spreadChunks()
    {
        std::multimap<double, Tokens> ordered;
        for (Tokens& chunk : m_chunks)
            ordered.emplace(std::fmod(0.6180339887 * static_cast<double>(ordered.size()), 1), std::move(chunk));
        m_chunks.clear();
        for (auto& [place, chunk] : ordered)
            m_chunks.push_back(std::move(chunk));
    }

    /// Special tokens are parsed, as transformers does: training sets hold text that a chat template has laid out.
    Tokens tokensOf(const std::string& text, bool addsSpecial, bool parsesSpecial = true) const
    {
        const auto tokenise = [&](Tokens& tokens) {
            return llama_tokenize(m_vocabulary, text.data(), static_cast<int32_t>(text.size()), tokens.data(),
                                  static_cast<int32_t>(tokens.size()), addsSpecial, parsesSpecial);
        };
        Tokens tokens(text.size() + 8);
        const int32_t count = tokenise(tokens);
        tokens.resize(static_cast<size_t>(std::abs(count)));
        if (count < 0)
            tokenise(tokens);
        return tokens;
    }

    void addToRunningText(const std::string& text)
    {
        if (m_running.size() >= m_tokensLeft)
            return;
        const Tokens tokens = tokensOf(text, false);
        m_running.insert(m_running.end(), tokens.begin(), tokens.end());
    }

    void endChat()
    {
        std::vector<llama_chat_message> messages;
        std::string plain;
        for (size_t at = 0; at + 1 < m_chat.size(); at += 2) {
            messages.push_back({m_chat[at].c_str(), m_chat[at + 1].c_str()});
            plain += m_chat[at] + ": " + m_chat[at + 1] + "\n\n";
        }
        if (messages.empty())
            return;
        const std::string text = laidOut(messages, false);
        if (text.empty() && llama_model_chat_template(m_model, nullptr) && !std::exchange(m_hasNotedTemplate, true))
            send('N', "libllama does not know this model's chat template, so conversations were run as plain text.");
        addToRunningText(text.empty() ? plain : text);
        m_chat.clear();
    }

    void addChunk(Tokens tokens)
    {
        tokens.resize(std::min({tokens.size(), m_context, m_tokensLeft}));
        m_tokensLeft -= tokens.size();
        if (!tokens.empty())
            m_chunks.push_back(std::move(tokens));
    }

    void cutToProbe(const std::string& text)
    {
        m_probes = true;
        const Tokens tokens = tokensOf(text, true, false);
        if (m_context < 3 || tokens.size() < 2 * m_context)
            throw std::runtime_error("the text is too short");
        for (size_t at = 0; at + m_context <= tokens.size() && m_tokensLeft >= m_context; at += m_context) {
            addChunk({&tokens[at], &tokens[at] + m_context});
            if (llama_vocab_get_add_bos(m_vocabulary))
                m_chunks.back().front() = llama_vocab_bos(m_vocabulary);
        }
    }

    void cutRunningText()
    {
        for (auto next = m_running.begin(); next != m_running.end() && m_tokensLeft > 0;) {
            Tokens chunk;
            if (llama_vocab_get_add_bos(m_vocabulary) && llama_vocab_bos(m_vocabulary) != LLAMA_TOKEN_NULL)
                chunk.push_back(llama_vocab_bos(m_vocabulary));
            while (chunk.size() < m_context && next != m_running.end())
                chunk.push_back(*next++);
            addChunk(std::move(chunk));
        }
    }

    const llama_model* m_model;
    const llama_vocab* m_vocabulary;
    size_t m_context = 0;
    size_t m_tokensLeft = 0;
    size_t m_firstChunk = 0;
    std::set<std::string> m_tensors;
    Tokens m_running;
    /// Roles and contents by turns.
    std::vector<std::string> m_chat;
    bool m_hasNotedTemplate = false;
    bool m_spreads = false;
    bool m_probes = false;
    size_t m_steps = 0;
    std::vector<Reply> m_replies;
    std::vector<Tokens> m_chunks;
};

} // namespace capture
