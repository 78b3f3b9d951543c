#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace capture {

inline void sendBytes(const void* bytes, size_t count)
{
    // Nobody is listening any more.
    if (std::fwrite(bytes, 1, count, stdout) != count)
        std::_Exit(1);
}

/// Starts a record of core/runtimes/capture.h. Its values and picks must follow.
inline void send(char kind, const std::string& text, int64_t rows = 0, int64_t columns = 0, size_t picks = 0)
{
    const std::array<uint32_t, 5> header{static_cast<uint32_t>(kind), static_cast<uint32_t>(text.size()),
                                         static_cast<uint32_t>(rows), static_cast<uint32_t>(columns),
                                         static_cast<uint32_t>(picks)};
    sendBytes(header.data(), sizeof header);
    sendBytes(text.data(), text.size());
}

} // namespace capture
