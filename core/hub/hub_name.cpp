#include "hub/hub_name.h"

#include "base/error.h"
#include "base/http.h"
#include "base/text.h"
#include "hub/client_settings.h"
#include "platform/native_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope::hub {
namespace {

constexpr const char* kHubHost = R"((?i:(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/))";
/// The Hub's own references are the only revisions whose slashes need no escaping.
constexpr const char* kRevision = R"((refs/(?:pr|convert)/[^/]+|[^/]+))";
constexpr const char* kRepository = R"((\w[\w.-]*(?:/\w[\w.-]*)?))";

[[noreturn]] void failOnName(std::string_view text, std::string_view cause)
{
    failOn(printable(text.substr(0, text.find('?'))), cause);
}

/// What follows the Hub's host, without a query.
std::string pageOf(std::string_view text)
{
    std::string page(text.substr(0, text.find_first_of("?#")));
    if (const std::string own = endpoint() + "/"; page.starts_with(own))
        return page.substr(own.size());
    if (!RE2::Replace(&page, fmt::format("^{}", kHubHost), ""))
        failOnName(text, "only the Hugging Face Hub's addresses can be opened, so download this file first");
    return page;
}

} // namespace

std::string Name::text() const
{
    return fmt::format("hf:{}{}{}{}", repository, revision.empty() ? "" : "@" + http::percentEncoded(revision),
                       path.empty() ? "" : "/", path);
}

bool looksRemote(std::string_view text)
{
    return RE2::PartialMatch(std::string(trimmed(text)), fmt::format("^(?i:hf:|https?://|{})", kHubHost));
}

Name parseName(std::string_view text)
{
    text = trimmed(text);
    const bool isAddress = !lowerCase(text).starts_with("hf:");
    std::string rest = isAddress ? pageOf(text) : std::string(trimmed(text.substr(3)));
    RE2::GlobalReplace(&rest, "^/+|/+$", "");
    // hf://models/OWNER/REPO is the Hub's own long form.
    if (lowerCase(text).starts_with("hf://models/") && std::ranges::count(rest, '/') > 1)
        rest.erase(0, rest.find('/') + 1);
    if (rest.starts_with("datasets/") || rest.starts_with("spaces/"))
        failOnName(text, "this is a data set or a Space, and not a model's repository");
    Name name;
    const auto matches = [&](const std::string& pattern, auto*... parts) {
        return RE2::FullMatch(rest, pattern, parts...);
    };
    const bool isValid = matches(fmt::format("{}(?::([\\w.-]+))?", kRepository), &name.repository, &name.tag)
        || matches(fmt::format(fmt::runtime(isAddress ? "{}/(?:tree|blob|resolve|raw|commit)/{}(?:/(.*))?"
                                                      : "{}(?:@{})?(?:/(.*))?"),
                               kRepository, kRevision),
                   &name.repository, &name.revision, &name.path);
    if (!isValid || contains(name.repository, ".."))
        failOnName(text, "this is neither hf:OWNER/REPO[@REVISION][/PATH] nor the address of a model's page or file");
    name.revision = http::percentDecoded(name.revision);
    name.path = isAddress ? http::percentDecoded(name.path) : name.path;
    if (!canBePath(name.path) || !canBePath(name.revision))
        failOnName(text, "it holds bytes that no file's name can");
    if (std::ranges::count(std::filesystem::path(name.path), "..") > 0 || name.revision.starts_with('.')
        || contains(name.revision, ".."))
        failOnName(text, "a name in a repository cannot hold \"..\"");
    return name;
}

} // namespace tierscope::hub
