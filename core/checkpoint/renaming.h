#pragma once

#include "checkpoint/families.h"

namespace tierscope::checkpoint {

/// The tensors as llama.cpp names and arranges them. Throws for one that has no place, or cannot be decoded.
Arrays renameTensors(const Arrays& arrays, const Family& family, const Config& config, std::vector<std::string>& notes);

} // namespace tierscope::checkpoint
