#pragma once

#include "model/layout.h"

namespace tierscope {

/// Writes a file that has nothing to encode.
void writeLayout(const FileLayout& layout);
void writeCopy(const InputFilePtr& file, const std::filesystem::path& path);

} // namespace tierscope
