#include "base/text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>

namespace tierscope {
namespace {

void appendSpelt(std::string& text, std::string_view bytes)
{
    for (const char byte : bytes)
        text += fmt::format("\\x{:02X}", static_cast<uint8_t>(byte));
}

std::string_view validStartOf(std::string_view text)
{
    return {text.begin(), utf8::find_invalid(text.begin(), text.end())};
}

} // namespace

size_t firstStrayByte(std::string_view text)
{
    const size_t stray = std::min(validStartOf(text).size(), text.find('\0'));
    return stray < text.size() ? stray : std::string_view::npos;
}

std::string printable(std::string_view text)
{
    if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
        return std::string(text);
    std::string result;
    while (!text.empty()) {
        const std::string_view valid = validStartOf(text);
        for (const char* next = valid.data(); next != valid.data() + valid.size();) {
            const char* start = next;
            if (const uint32_t point = utf8::unchecked::next(next); point < 0x20 || (point >= 0x7F && point < 0xA0))
                appendSpelt(result, {start, next});
            else
                result.append(start, next);
        }
        appendSpelt(result, text.substr(valid.size(), 1));
        text.remove_prefix(std::min(valid.size() + 1, text.size()));
    }
    return result;
}

// PowerShell 5 and Excel save UTF-16, and utfcpp decodes that only once it is told the byte order.
std::string decodeText(std::string_view bytes)
{
    const bool bigEndian = bytes.starts_with("\xFE\xFF");
    if (!bigEndian && !bytes.starts_with("\xFF\xFE"))
        return std::string(bytes.substr(utf8::starts_with_bom(bytes.begin(), bytes.end()) ? 3 : 0));
    std::u16string units;
    for (size_t at = 2; at + 1 < bytes.size(); at += 2)
        units += static_cast<char16_t>(static_cast<uint8_t>(bytes[at + (bigEndian ? 0 : 1)]) << 8
                                       | static_cast<uint8_t>(bytes[at + (bigEndian ? 1 : 0)]));
    std::string text;
    try {
        utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    } catch (const utf8::exception&) {
        text += '\0';
    }
    return text;
}

} // namespace tierscope
