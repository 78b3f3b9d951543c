#include "platform/digest.h"

#include "base/error.h"

#include <openssl/evp.h>

namespace tierscope {

Digest::Digest(Algorithm algorithm)
    : m_state(EVP_MD_CTX_new(), EVP_MD_CTX_free)
    , m_size(algorithm == Algorithm::Sha1 ? 20 : 32)
{
    const EVP_MD* kind = algorithm == Algorithm::Sha1 ? EVP_sha1() : EVP_sha256();
    if (!m_state || EVP_DigestInit(static_cast<EVP_MD_CTX*>(m_state.get()), kind) != 1)
        throw Error("OpenSSL cannot hash a download.");
}

void Digest::add(std::string_view bytes)
{
    EVP_DigestUpdate(static_cast<EVP_MD_CTX*>(m_state.get()), bytes.data(), bytes.size());
}

std::string Digest::finish()
{
    std::string hash(m_size, '\0');
    EVP_DigestFinal(static_cast<EVP_MD_CTX*>(m_state.get()), reinterpret_cast<unsigned char*>(hash.data()), nullptr);
    return hash;
}

} // namespace tierscope
