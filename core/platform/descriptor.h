#pragma once

#include <system_error>
#include <tuple>
#include <utility>

namespace tierscope {

/// Owns an open file or socket, or nothing. Windows promises that its handles fit in 32 bits too.
class Descriptor {
public:
    Descriptor() = default;
    /// A negative number, as a failed call returns, is nothing.
    explicit Descriptor(int number)
        : m_number(number)
    {
    }
    Descriptor(Descriptor&& other) noexcept
        : m_number(std::exchange(other.m_number, -1))
    {
    }
    Descriptor& operator=(Descriptor other) noexcept
    {
        std::swap(m_number, other.m_number);
        return *this;
    }
    ~Descriptor() { std::ignore = close(); }

    explicit operator bool() const { return m_number >= 0; }
    int number() const { return m_number; }
    /// A network disk may report a failed write no earlier.
    std::error_code close();

private:
    int m_number = -1;
};

} // namespace tierscope
