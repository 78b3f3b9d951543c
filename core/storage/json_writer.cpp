#include "storage/json_writer.h"

#include "base/stop_scope.h"

#include <fmt/compile.h>

#include <cmath>
#include <ostream>
#include <utility>

namespace tierscope {

void appendJsonNumber(std::string& text, double number)
{
    if (!std::isfinite(number)) {
        text += "null";
        return;
    }
    std::array<char, 32> buffer{};
    const std::string_view digits(buffer.data(), fmt::format_to(buffer.data(), FMT_COMPILE("{}"), number));
    text += digits;
    if (std::ranges::none_of(digits, [](char letter) { return letter == '.' || letter == 'e'; }))
        text += ".0";
}

void JsonWriter::open(char bracket)
{
    startItem();
    m_text += bracket;
    m_closers += bracket == '{' ? '}' : ']';
    m_isEmpty = true;
}

void JsonWriter::close()
{
    const char closer = m_closers.back();
    m_closers.pop_back();
    if (!std::exchange(m_isEmpty, false))
        startLine();
    m_text += closer;
    if (m_closers.empty())
        m_text += '\n';
    if (m_closers.empty() || m_text.size() > 1 << 16) {
        throwIfStopped(StopScope::current());
        m_out << m_text;
        m_text.clear();
    }
}

JsonWriter& JsonWriter::key(std::string_view name)
{
    startItem();
    appendString(name);
    m_text += ": ";
    m_followsKey = true;
    return *this;
}

void JsonWriter::startItem()
{
    if (std::exchange(m_followsKey, false) || m_closers.empty())
        return;
    if (!std::exchange(m_isEmpty, false))
        m_text += ',';
    startLine();
}

void JsonWriter::startLine()
{
    m_text += '\n';
    m_text.append(2 * m_closers.size(), ' ');
}

void JsonWriter::appendString(std::string_view text)
{
    const auto isPlain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
    if (std::ranges::all_of(text, isPlain))
        m_text.append(1, '"').append(text).append(1, '"');
    else
        appendTree(text);
}

void JsonWriter::appendTree(const Json& tree)
{
    for (const char letter : tree.dump(2, ' ', false, Json::error_handler_t::replace)) {
        if (letter == '\n')
            startLine();
        else
            m_text += letter;
    }
}

} // namespace tierscope
