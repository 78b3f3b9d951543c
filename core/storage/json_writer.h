#pragma once

#include "storage/json_file.h"

#include <iosfwd>

namespace tierscope {

/// The shortest form that reads back the same, and null where it is not finite.
void appendJsonNumber(std::string& text, double number);

/// Writes JSON as it comes, laid out as jsonText() does it, for reports that are too large to build first.
class JsonWriter {
public:
    explicit JsonWriter(std::ostream& out)
        : m_out(out)
    {
    }

    /// Takes '{' or '['. Closing the outermost one ends the text.
    void open(char bracket);
    void close();
    JsonWriter& key(std::string_view name);

    template <typename Value>
    void value(const Value& item)
    {
        startItem();
        if constexpr (std::is_convertible_v<const Value&, std::string_view> && !std::is_same_v<Value, Json>)
            appendString(item);
        else if constexpr (std::is_same_v<Value, bool>)
            m_text += item ? "true" : "false";
        else if constexpr (std::is_integral_v<Value>)
            m_text += std::to_string(item);
        else if constexpr (std::is_floating_point_v<Value>)
            appendJsonNumber(m_text, item);
        else
            appendTree(item);
    }

private:
    void startItem();
    void startLine();
    void appendString(std::string_view text);
    void appendTree(const Json& tree);

    std::ostream& m_out;
    std::string m_text;
    /// The brackets that are still to come, innermost last.
    std::string m_closers;
    bool m_isEmpty = true;
    bool m_followsKey = false;
};

} // namespace tierscope
