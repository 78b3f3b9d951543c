#pragma once

#include "hub/client.h"
#include "hub/hub_name.h"

namespace tierscope::hub {

/// A repository's files at one commit.
struct Listing {
    struct File {
        uint64_t size = 0;
        /// Of its contents, in hexadecimal. It names the file's blob in the Hugging Face cache.
        std::string hash;
    };

    std::string commit;
    /// By path. None leads outside the repository.
    std::map<std::string, File> files;
    /// Why the Hugging Face cache stands in for the Hub, if it does.
    std::optional<Error> whyCached;
    std::vector<std::string> notes;
};

inline constexpr size_t kMostListedFiles = 100'000;

/// Adds one page of the Hub's answer. `subject` is for errors.
void addPage(std::string_view json, const std::filesystem::path& subject, Listing& listing);

/// Pins the revision. Where the Hub cannot be reached, it is that of the copy in the Hugging Face cache.
Listing listRepository(const Client& client, const Name& name);

} // namespace tierscope::hub
