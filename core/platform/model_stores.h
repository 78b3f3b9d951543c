#pragma once

#include <filesystem>
#include <vector>

/// The Hub, the Hugging Face cache and Ollama's store belong to others, and are only read.
namespace tierscope {

/// Whether a file's location is in a Hub repository.
inline bool isOnHub(const std::filesystem::path& location)
{
    return location.string().starts_with("hf:");
}

/// Such as "the Hugging Face cache" if the name is in one, or nothing. They are told by their folders.
std::string_view storeHolding(const std::filesystem::path& path);

/// The same name in the working folder, if it is in a store.
std::filesystem::path outsideStores(const std::filesystem::path& path);

/// The repository's name without its owner, for a file on the Hub or in the Hugging Face cache, or nothing.
std::string repositoryOf(const std::filesystem::path& file);

/// Where Ollama keeps its models when it runs as a service of this system.
std::vector<std::filesystem::path> ollamaServiceStores();
/// The log of the server that Ollama's desktop app runs.
std::filesystem::path ollamaAppLog();
/// Where Ollama may keep its models on this system, the likeliest first.
std::vector<std::filesystem::path> ollamaStores();

} // namespace tierscope
