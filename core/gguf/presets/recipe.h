#pragma once

#include "model/model.h"

/// llama-quantize's --tensor-type-file: items of PATTERN=TYPE, split at white space. A pattern is a regular expression
/// that is lower-cased and then searched for in each name, and the first item that matches wins. The model's target
/// must be GGUF.
namespace tierscope::gguf {

struct Recipe {
    std::string text;
    /// The line that makes llama-quantize follow it.
    std::string command;
    /// What llama-quantize will do otherwise than the plan, a sentence each.
    std::vector<std::string> notes;
    /// The tensors that it cannot give the planned tier, each with the reason.
    std::vector<std::pair<size_t, std::string>> inexpressible;
};

Recipe recipeOf(const Model& model, const Plan& plan, const std::filesystem::path& recipeFile,
                const std::filesystem::path& output);

/// With any unprintable bytes as they are, which is what a pattern is searched for in.
const std::string& rawNameOf(const Model& model, size_t index);
/// Matches this name and no other. Capitals, spaces and equals signs survive llama-quantize's parsing only as \xNN.
std::string exactPattern(std::string_view name);

} // namespace tierscope::gguf
