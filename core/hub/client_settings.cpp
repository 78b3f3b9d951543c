#include "hub/client_settings.h"

#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/system.h"

#include <algorithm>
#include <charconv>

namespace tierscope::hub {
namespace {

std::filesystem::path pathSetting(const char* name, const std::filesystem::path& usual)
{
    const std::string value = environmentValue(name);
    return value.empty() ? usual : std::filesystem::path(withHomeExpanded(value));
}

std::filesystem::path huggingFaceFolder()
{
    return pathSetting("HF_HOME", pathSetting("XDG_CACHE_HOME", homeFolder() / ".cache") / "huggingface");
}

bool isSwitchedOn(const char* name)
{
    const std::string value = lowerCase(environmentValue(name));
    return value == "1" || value == "on" || value == "yes" || value == "true";
}

} // namespace

std::string endpoint()
{
    std::string address(trimmed(environmentValue("HF_ENDPOINT")));
    address.erase(address.find_last_not_of('/') + 1);
    return address.empty() ? "https://huggingface.co" : address;
}

std::string accessToken()
{
    if (isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return {};
    std::string token(trimmed(environmentValue("HF_TOKEN")));
    if (token.empty())
        token = trimmed(environmentValue("HUGGING_FACE_HUB_TOKEN"));
    if (const auto file = pathSetting("HF_TOKEN_PATH", huggingFaceFolder() / "token");
        token.empty() && holdsAnything(file))
        token = trimmed(decodeText(LocalFile(file).head(4096)));
    if (!std::ranges::all_of(token, [](char each) { return each > ' ' && each <= '~'; }))
        throw Error("The Hugging Face token holds a space, a line break or a character that no token has, so set "
                    "HF_TOKEN again.");
    return token;
}

bool isOffline()
{
    return isSwitchedOn("HF_HUB_OFFLINE") || isSwitchedOn("TRANSFORMERS_OFFLINE");
}

std::string certificateFile()
{
    return environmentValue("SSL_CERT_FILE");
}

long stallSeconds()
{
    const std::string value = environmentValue("HF_HUB_DOWNLOAD_TIMEOUT");
    long seconds = 10;
    std::from_chars(value.data(), value.data() + value.size(), seconds);
    return std::clamp(seconds, 1L, 3600L);
}

std::filesystem::path cachedCopyOf(std::string repository)
{
    if (const size_t slash = repository.find('/'); slash != std::string::npos)
        repository.replace(slash, 1, "--");
    return pathSetting("HF_HUB_CACHE", pathSetting("HUGGINGFACE_HUB_CACHE", huggingFaceFolder() / "hub"))
        / ("models--" + repository);
}

} // namespace tierscope::hub
