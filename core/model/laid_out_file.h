#pragma once

#include "model/layout.h"

namespace tierscope {

/// Reads as the file that writing the layout would give, which must have no plane to encode. It is on no disk, so
/// whoever holds the files that it reads from watches those for changes.
InputFilePtr laidOutFile(FileLayout layout);

} // namespace tierscope
