#pragma once

#include <optional>
#include <string>

namespace tierscope::hub {

/// A repository on the Hugging Face Hub, or a folder or file in one.
struct Name {
    /// "OWNER/REPO"
    std::string repository;
    /// Empty for the main branch.
    std::string revision;
    std::string path;
    /// The "Q4_K_M" of "OWNER/REPO:Q4_K_M", as llama.cpp and Ollama choose among GGUF files.
    std::string tag;

    /// "hf:OWNER/REPO[@REVISION][/PATH]"
    std::string text() const;
};

/// Whether the text is meant as a remote model: an hf: name or a web address.
bool looksRemote(std::string_view text);
/// Takes an hf: name, or an address copied from a browser. Throws if it is neither.
Name parseName(std::string_view text);

} // namespace tierscope::hub
