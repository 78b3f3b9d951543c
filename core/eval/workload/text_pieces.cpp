#include "eval/workload/text_pieces.h"

#include "base/error.h"
#include "base/text.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

/// A file's turn, among those of a folder.
constexpr size_t kTurnBytes = 4000;

/// The first of these members that the row has, in any letter case.
const nlohmann::json* memberOf(const nlohmann::json& row, std::initializer_list<std::string_view> names)
{
    for (const std::string_view name : names) {
        for (auto member = row.begin(); row.is_object() && member != row.end(); ++member) {
            if (equalsIgnoringCase(trimmed(member.key()), name) && !member->is_null())
                return &*member;
        }
    }
    return nullptr;
}

/// A string, or the texts among a list of parts.
std::string wordsIn(const nlohmann::json* content)
{
    if (!content || !content->is_array())
        return !content ? "" : content->is_string() ? content->get<std::string>() : content->dump();
    std::string words;
    for (const nlohmann::json& part : *content) {
        if (const nlohmann::json* text = part.is_string() ? &part : memberOf(part, {"text"}); text && text->is_string())
            words += text->get<std::string>();
    }
    return words;
}

/// "from" and "value" are ShareGPT's words, as are "human" and "gpt".
Message messageOf(const nlohmann::json& item)
{
    Message message{lowerCase(trimmed(wordsIn(memberOf(item, {"role", "from"})))),
                    wordsIn(memberOf(item, {"content", "value"}))};
    message.role = message.role == "human" ? "user" : message.role == "gpt" ? "assistant" : message.role;
    if (const nlohmann::json* calls = memberOf(item, {"tool_calls"}))
        message.content += calls->dump();
    return message;
}

const nlohmann::json* bodyOf(const nlohmann::json& row)
{
    return memberOf(row, {"messages", "conversations", "text"});
}

void addRow(const nlohmann::json& row, const fs::path& path, const std::string& place, std::vector<TextPiece>& pieces)
{
    const nlohmann::json* body = row.is_string() ? &row : bodyOf(row);
    if (!body && (row.empty() || row.contains("text")))
        return;
    if (!body || !(body->is_string() || body->is_array()))
        failOn(path, fmt::format(R"({} has neither a "text" that is a string nor a list of "messages")", place));
    TextPiece piece;
    if (body->is_string())
        piece.push_back({"", body->get<std::string>()});
    for (size_t number = 0; body->is_array() && number < body->size(); ++number) {
        if (piece.emplace_back(messageOf((*body)[number])).role.empty())
            failOn(path, fmt::format(R"(message {} of {} has no "role")", number + 1, place));
    }
    if (std::ranges::any_of(piece, [](const Message& message) { return !trimmed(message.content).empty(); }))
        pieces.push_back(std::move(piece));
}

bool isData(std::string_view line)
{
    line = trimmed(line);
    return !line.empty() && !line.starts_with('#') && !line.starts_with("//");
}

/// Any other JSON is a text like the rest.
bool holdsRows(std::string_view text, const fs::path& path)
{
    if (const std::string extension = lowerCase(path.extension().string());
        extension == ".jsonl" || extension == ".ndjson")
        return true;
    text = trimmed(text);
    if (!text.starts_with('[') && !text.starts_with('{'))
        return false;
    try {
        const nlohmann::json start = parseJson(text.starts_with('[') ? text : text.substr(0, text.find('\n')), path);
        return bodyOf(start.is_array() && !start.empty() ? start.front() : start) != nullptr;
    } catch (const Error&) {
        return false;
    }
}

std::vector<TextPiece> readFilePieces(const fs::path& path)
{
    const std::string text = readProse(path);
    return holdsRows(text, path) ? parseTextRows(text, path)
                                 : std::vector<TextPiece>{{{"", std::string(trimmed(text))}}};
}

size_t bytesOf(const TextPiece& piece)
{
    size_t bytes = 0;
    for (const Message& message : piece)
        bytes += message.content.size();
    return bytes;
}

/// Cuts the file's first `mostBytes` into turns.
std::vector<std::vector<TextPiece>> turnsOf(const fs::path& path, size_t mostBytes)
{
    std::vector<std::vector<TextPiece>> turns;
    size_t bytes = 0;
    const auto add = [&](const TextPiece& piece) {
        if (bytes >= turns.size() * kTurnBytes)
            turns.emplace_back();
        bytes += bytesOf(piece);
        turns.back().push_back(piece);
    };
    for (const TextPiece& piece : readFilePieces(path)) {
        const auto& [role, content] = piece.front();
        if (!role.empty() && bytes < mostBytes)
            add(piece);
        for (size_t start = 0; role.empty() && start < content.size() && bytes < mostBytes; start += kTurnBytes)
            add({{"", std::string(wordsAt(content, start, kTurnBytes))}});
    }
    return turns;
}

std::vector<fs::path> visibleFilesIn(const fs::path& folder)
{
    std::vector<fs::path> files;
    std::error_code ignored;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, ignored), end;
         entry != end; entry.increment(ignored)) {
        if (entry->path().filename().string().starts_with('.'))
            entry.disable_recursion_pending();
        else if (entry->is_regular_file(ignored))
            files.push_back(entry->path());
    }
    std::ranges::sort(files);
    return files;
}

std::vector<TextPiece> readFolderPieces(const fs::path& folder, size_t mostBytes, std::vector<std::string>& notes)
{
    const std::vector<fs::path> files = visibleFilesIn(folder);
    // Where there are more files than turns, those that are read come from across the folder.
    const size_t stride = std::max<size_t>(files.size() / (mostBytes / kTurnBytes + 1), 1);
    std::vector<std::vector<TextPiece>> rounds;
    std::vector<std::string> unread;
    std::string firstCause;
    size_t firstRoundBytes = 0;
    for (size_t offset = 0; offset < stride; ++offset) {
        for (size_t file = offset; file < files.size() && firstRoundBytes < mostBytes; file += stride) {
            try {
                const auto turns = turnsOf(files[file], mostBytes / (1 + firstRoundBytes / kTurnBytes));
                rounds.resize(std::max(rounds.size(), turns.size()));
                for (size_t round = 0; round < turns.size(); ++round)
                    std::ranges::copy(turns[round], std::back_inserter(rounds[round]));
                for (const TextPiece& piece : turns.front())
                    firstRoundBytes += bytesOf(piece);
            } catch (const Error& error) {
                firstCause = unread.empty() ? error.what() : firstCause;
                unread.push_back(printable(files[file].lexically_relative(folder).string()));
            }
        }
    }
    if (rounds.empty())
        failOn(folder, "this folder holds no text" + (unread.empty() ? "" : " that can be read (" + firstCause + ")"));
    if (!unread.empty())
        notes.push_back(fmt::format("The text leaves out {}. {}", listOf(unread), firstCause));
    std::vector<TextPiece> pieces;
    for (std::vector<TextPiece>& round : rounds)
        std::ranges::move(round, std::back_inserter(pieces));
    return pieces;
}

} // namespace

std::string readProse(const std::filesystem::path& path)
{
    const std::string raw = readTextFile(path);
    if (const size_t stray = firstStrayByte(raw); stray != std::string::npos)
        failAtStrayByte(raw, stray, path);
    if (trimmed(raw).empty())
        failOn(path, "the file is blank");
    return fmt::format("{}", fmt::join(linesOf(raw), "\n"));
}

std::string_view wordsAt(std::string_view text, size_t start, size_t count)
{
    const auto boundary = [&](size_t at) {
        // Some scripts have no spaces, and then any character's start will do.
        if (const size_t space = text.find_first_of(" \n", at); space - at < 40)
            return space;
        while (at < text.size() && (text[at] & 0xC0) == 0x80)
            ++at;
        return std::min(at, text.size());
    };
    const size_t from = start == 0 ? 0 : boundary(start);
    return text.substr(from, boundary(std::min(start + count, text.size())) - from);
}

std::vector<TextPiece> parseTextRows(std::string_view text, const fs::path& path)
{
    std::vector<TextPiece> pieces;
    if (trimmed(text).starts_with('[')) {
        const nlohmann::json rows = parseJson(text, path);
        for (size_t index = 0; index < rows.size(); ++index)
            addRow(rows[index], path, fmt::format("item {}", index + 1), pieces);
    } else {
        const std::vector<std::string_view> lines = linesOf(text);
        for (size_t index = 0; index < lines.size(); ++index) {
            if (isData(lines[index]))
                addRow(parseJson(lines[index], path, index + 1), path, fmt::format("line {}", index + 1), pieces);
        }
    }
    if (pieces.empty())
        failOn(path, "none of its rows holds any text");
    return pieces;
}

std::vector<TextPiece> readTextPieces(const fs::path& path, size_t mostBytes, std::vector<std::string>& notes)
{
    std::error_code ignored;
    std::vector<TextPiece> pieces =
        fs::is_directory(path, ignored) ? readFolderPieces(path, mostBytes, notes) : readFilePieces(path);
    size_t kept = 0;
    for (size_t bytes = 0; kept < pieces.size() && bytes < mostBytes; ++kept) {
        for (Message& message : pieces[kept])
            message.content.resize(wordsAt(message.content, 0, std::min(mostBytes, message.content.size())).size());
        bytes += bytesOf(pieces[kept]);
    }
    pieces.resize(kept);
    return pieces;
}

std::string plainTextOf(const std::vector<TextPiece>& pieces)
{
    std::string text;
    for (const TextPiece& piece : pieces) {
        for (const auto& [role, content] : piece)
            text.append(text.empty() ? "" : "\n\n").append(role).append(role.empty() ? "" : ": ").append(content);
    }
    return text;
}

} // namespace tierscope
