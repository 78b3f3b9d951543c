#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

namespace tierscope {

static_assert(std::endian::native == std::endian::little, "GGUF and ONNX payloads are read in place");

template <typename T>
T loadValue(const void* bytes)
{
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

template <typename T>
void appendValue(std::string& bytes, T value)
{
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

constexpr uint64_t divideUp(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr uint64_t roundUp(uint64_t value, uint64_t multiple)
{
    return divideUp(value, multiple) * multiple;
}

} // namespace tierscope
