#pragma once

#include "gguf/read/architectures.h"
#include "model/placement.h"

namespace tierscope::gguf {

/// From the first shard's metadata and every shard's tensors.
Use useOf(const std::vector<Header>& shards);

/// What to know of a file that is no model of its own, in a sentence, or nothing.
std::string noteOn(Use use);

/// A line to paste that loads a file with this header.
std::string loadLineFor(const Header& header, Use use, const std::filesystem::path& file,
                        const std::filesystem::path& projector = {});

/// What to add to that line to load it so, after a space.
std::string flagsFor(const Placement& placement, Use use);

} // namespace tierscope::gguf
