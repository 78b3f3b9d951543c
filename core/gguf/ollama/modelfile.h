#pragma once
#include "gguf/read/gguf_source.h"

namespace tierscope::gguf {

/// `directive` and its value, on a line that cannot be read as anything else. Nothing if a Modelfile cannot hold the
/// value.
std::optional<std::string> modelfileLine(std::string_view directive, std::string_view value);

/// The file's name, in the letters that Ollama takes.
std::string ollamaNameOf(const std::filesystem::path& model);
/// Adds a Modelfile beside the layout's file, and a note with the command that gives it to Ollama.
void addModelfile(const std::string& laterLines, const Attachments& attachments, Layout& layout);

} // namespace tierscope::gguf
