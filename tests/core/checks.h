#pragma once

#include "base/text.h"
#include "platform/system.h"
#include "support/files.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <thread>

namespace tierscope::testing {

using ::testing::HasSubstr;
using ::testing::StartsWith;

/// The words that start tests/support/actor.cpp.
inline std::vector<std::string> actor(std::vector<std::string> words)
{
    words.insert(words.begin(), (programFolder() / programFileName("actor")).string());
    return words;
}

inline bool soon(const std::function<bool()>& holds)
{
    for (int tries = 0; tries < 1000 && !holds(); ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return holds();
}

} // namespace tierscope::testing
