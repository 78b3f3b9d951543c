#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace tierscope {

struct Question {
    struct Option {
        std::string id;
        std::string description;
    };

    std::string id;
    /// Names the criterion.
    std::string key;
    std::string state;
    std::string question;
    std::vector<Option> options;
    /// An index into the options.
    size_t answer = 0;
};

struct QuestionSet {
    std::vector<Question> questions;
    /// Rows without an answer, which are left out.
    size_t unlabelled = 0;
};

struct Prompt {
    size_t question = 0;
    /// The option at each letter.
    std::vector<size_t> order;
    /// It has "N/A" for its evidence, and calibrates the prompt before it.
    bool isBlank = false;
    std::string text;
};

struct Message {
    /// "user", "assistant" and so on. Empty for plain text.
    std::string role;
    std::string content;
};

/// A conversation, or one message of plain text.
using TextPiece = std::vector<Message>;

/// What a reranker is given.
struct Search {
    std::string query;
    std::vector<std::string> passages;
};

/// How pictures and sounds become a model's input, in place of what its preprocessor_config.json says.
struct Preparation {
    /// The width and the height, or nothing.
    std::vector<size_t> size;
    /// Of values from 0 to 1: one for all channels, one for each, or nothing.
    std::vector<double> mean;
    std::vector<double> deviation;
    size_t sampleRate = 0;
};

/// What a model is run on.
struct Workload {
    enum class Kind : uint8_t { Text, Questions, Inputs, Images, Audio };

    /// A text is run in chunks of `context` tokens, of which the second half is scored.
    struct Length {
        size_t context = 0;
        size_t chunks = 0;
    };

    Kind kind = Kind::Text;
    /// For people.
    std::string name;
    /// The file or folder. Empty for what is built in.
    std::filesystem::path path;
    /// Differs between any two that could give different scores.
    uint64_t fingerprint = 0;
    /// What was left out of it, a sentence each.
    std::vector<std::string> notes;

    std::string text;
    Length length;
    /// For a calibration: the text as it was given, so that conversations can get the model's own template.
    std::vector<TextPiece> pieces;
    /// A calibration stops after this many tokens.
    size_t mostTokens = 0;
    /// Or sooner, once more would not help.
    bool mayStopEarly = false;
    /// The text in pieces of a few sentences, for an encoder.
    std::vector<std::string> passages;
    /// Made of those.
    std::vector<Search> searches;
    /// What a chat model is asked, and the most tokens in each reply.
    std::vector<std::string> chats;
    size_t replyTokens = 0;

    QuestionSet set;
    std::vector<Prompt> prompts;

    /// Pictures or sounds, within the folder. The first `mostSamples` that can be read are run.
    std::vector<std::filesystem::path> samples;
    size_t mostSamples = 0;
    Preparation preparation;

    /// Only ONNX models take the others.
    bool isWords() const { return kind == Kind::Text || kind == Kind::Questions; }
};

} // namespace tierscope
