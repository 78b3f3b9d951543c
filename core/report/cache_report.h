#pragma once

#include "storage/store.h"

namespace tierscope {

/// "1.2 GB of at most 10 GB, in FOLDER"
std::string describeUsage(const store::Usage& usage);
std::string usageAsText(const store::Usage& usage);
std::string usageAsJson(const store::Usage& usage);

} // namespace tierscope
