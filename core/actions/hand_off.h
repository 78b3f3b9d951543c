#pragma once

#include "actions/export_mix.h"

namespace tierscope {

/// Whether Ollama is installed, and the export is of a kind that it runs.
bool canAddToOllama(const PreparedExport& prepared);
/// Has Ollama copy the written export into its store, under a name that none of its models has. Returns that name.
std::string addToOllama(const PreparedExport& prepared, const Task& task);

} // namespace tierscope
