#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tierscope {

/// A cryptographic hash, from the system's library.
class Digest {
public:
    enum class Algorithm : uint8_t { Sha1, Sha256 };

    explicit Digest(Algorithm algorithm);

    void add(std::string_view bytes);
    /// As bytes. Nothing can be added afterwards.
    std::string finish();

private:
    std::shared_ptr<void> m_state;
    size_t m_size;
};

} // namespace tierscope
