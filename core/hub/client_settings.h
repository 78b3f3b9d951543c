#pragma once

#include <filesystem>

/// What the Hub's own client takes from the environment.
namespace tierscope::hub {

/// Without a final slash.
std::string endpoint();
/// Empty if there is none. It must reach no message.
std::string accessToken();
bool isOffline();
/// How long a connection may be silent.
long stallSeconds();
std::string certificateFile();
/// A repository's folder in the Hugging Face cache, which may not exist.
std::filesystem::path cachedCopyOf(std::string repository);

} // namespace tierscope::hub
