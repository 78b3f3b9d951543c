#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tierscope {

inline constexpr size_t kMostOptions = 20;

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

/// Reads JSON Lines, a JSON array or CSV, told apart by content. A fault is an Error that names `path` and the line.
QuestionSet parseQuestions(std::string_view text, const std::filesystem::path& path);

} // namespace tierscope
