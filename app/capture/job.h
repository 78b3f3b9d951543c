#pragma once

#include "records.h"

#include <llama.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

namespace capture {

using Tokens = std::vector<llama_token>;

/// The job's file is pairs of a key and a value, each ended by a NUL:
///   context, tokens, first   tokens in a chunk, the most in all, and the chunk to start at
///   tensor                   a weight whose inputs are wanted
///   text                     joins the running text, which is cut into chunks
///   chat, role, says         likewise a conversation, and each of its messages
///   alone                    a chunk of its own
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
    }

    const std::set<std::string>& tensors() const { return m_tensors; }
    const std::vector<Tokens>& chunks() const { return m_chunks; }
    size_t firstChunk() const { return m_firstChunk; }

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
    }

    /// Special tokens are parsed, as transformers does: training sets hold text that a chat template has laid out.
    Tokens tokensOf(const std::string& text, bool addsSpecial) const
    {
        const auto tokenise = [&](Tokens& tokens) {
            return llama_tokenize(m_vocabulary, text.data(), static_cast<int32_t>(text.size()), tokens.data(),
                                  static_cast<int32_t>(tokens.size()), addsSpecial, true);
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
        const char* own = llama_model_chat_template(m_model, nullptr);
        const auto apply = [&](std::string& out) {
            return llama_chat_apply_template(own, messages.data(), messages.size(), false, out.data(),
                                             static_cast<int32_t>(out.size()));
        };
        std::string laidOut;
        const int32_t size = own ? apply(laidOut) : 0;
        if (size > 0) {
            laidOut.resize(static_cast<size_t>(size));
            apply(laidOut);
        } else if (own && !std::exchange(m_hasNotedTemplate, true)) {
            send('N', "libllama does not know this model's chat template, so conversations were run as plain text.");
        }
        addToRunningText(size > 0 ? laidOut : plain);
        m_chat.clear();
    }

    void addChunk(Tokens tokens)
    {
        tokens.resize(std::min({tokens.size(), m_context, m_tokensLeft}));
        m_tokensLeft -= tokens.size();
        if (!tokens.empty())
            m_chunks.push_back(std::move(tokens));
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
    std::vector<Tokens> m_chunks;
};

} // namespace capture
