#pragma once

#include "gguf/read/gguf_source.h"

namespace tierscope::gguf {

struct OllamaModel {
    /// As `ollama list` has it, such as "llama3.2:1b".
    std::string name;
    std::filesystem::path manifest;
};

/// By name.
std::vector<OllamaModel> installedOllamaModels();

/// Of "NAME[:TAG]", in any letter case. Throws, with the names that there are, if it is not installed.
std::filesystem::path ollamaManifestOf(std::string_view name);

/// From a file's first bytes.
bool looksLikeManifest(std::string_view head);

/// Opens the weights that a manifest names, with its template and parameters.
std::unique_ptr<GgufSource> readOllamaSource(const InputFilePtr& manifest);

} // namespace tierscope::gguf
