#include "platform/digest.h"

#include "base/error.h"
#include "platform/windows/win32.h"

#include <bcrypt.h>

namespace tierscope {

Digest::Digest(Algorithm algorithm)
    : m_size(algorithm == Algorithm::Sha1 ? 20 : 32)
{
    BCRYPT_ALG_HANDLE provider = nullptr;
    BCRYPT_HASH_HANDLE hash = nullptr;
    const wchar_t* kind = algorithm == Algorithm::Sha1 ? BCRYPT_SHA1_ALGORITHM : BCRYPT_SHA256_ALGORITHM;
    if (::BCryptOpenAlgorithmProvider(&provider, kind, nullptr, 0) < 0
        || ::BCryptCreateHash(provider, &hash, nullptr, 0, nullptr, 0, 0) < 0)
        throw Error("Windows cannot hash a download.");
    m_state.reset(hash, [provider](void* finished) {
        ::BCryptDestroyHash(finished);
        ::BCryptCloseAlgorithmProvider(provider, 0);
    });
}

void Digest::add(std::string_view bytes)
{
    auto* start = reinterpret_cast<UCHAR*>(const_cast<char*>(bytes.data()));
    ::BCryptHashData(m_state.get(), start, static_cast<ULONG>(bytes.size()), 0);
}

std::string Digest::finish()
{
    std::string hash(m_size, '\0');
    ::BCryptFinishHash(m_state.get(), reinterpret_cast<UCHAR*>(hash.data()), static_cast<ULONG>(hash.size()), 0);
    return hash;
}

} // namespace tierscope
