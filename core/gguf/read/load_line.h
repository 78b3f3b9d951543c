#pragma once

#include "gguf/read/header.h"

namespace tierscope::gguf {

/// A line to paste that loads a file with this header.
std::string loadLineFor(const Header& header, const std::filesystem::path& file);

} // namespace tierscope::gguf
