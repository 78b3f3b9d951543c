#include "eval/workload/text_pieces.h"

#include "base/error.h"
#include "base/text.h"
#include "eval/workload/data_files.h"
#include "platform/local_file.h"
#include "storage/json_file.h"

#include <bit>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

/// A file's turn, among those of a folder. The more files there are, the shorter it is.
constexpr size_t kLongestTurn = 4000;
constexpr size_t kShortestTurn = 500;
constexpr size_t kMostFilesWithLongTurns = 32;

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

/// Alpaca's rows, and those of a prompt and its completion. Empty for any other.
TextPiece exchangeOf(const nlohmann::json& row)
{
    const nlohmann::json* asked = memberOf(row, {"instruction", "prompt", "question"});
    const nlohmann::json* answer = memberOf(row, {"output", "response", "completion", "answer"});
    if (!asked || !answer || !asked->is_string() || !answer->is_string())
        return {};
    const std::string input = wordsIn(memberOf(row, {"input", "context"}));
    TextPiece piece{{"user", wordsIn(asked) + (input.empty() ? "" : "\n\n" + input)}, {"assistant", wordsIn(answer)}};
    if (const std::string system = wordsIn(memberOf(row, {"system"})); !system.empty())
        piece.insert(piece.begin(), {"system", system});
    return piece;
}

bool isRow(const nlohmann::json& row)
{
    return bodyOf(row) || !exchangeOf(row).empty();
}

void addRow(const nlohmann::json& row, const fs::path& path, const std::string& place, std::vector<TextPiece>& pieces)
{
    const nlohmann::json* body = row.is_string() ? &row : bodyOf(row);
    TextPiece piece = body ? TextPiece() : exchangeOf(row);
    if (!piece.empty())
        return pieces.push_back(std::move(piece));
    if (!body && (row.empty() || row.contains("text")))
        return;
    if (!body || !(body->is_string() || body->is_array()))
        failOn(
            path,
            fmt::format(
                R"({} has neither a "text" that is a string nor a list of "messages", nor an "instruction" with its "output")",
                place));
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

/// Python writes NaN for an empty cell, and JSON has no such word.
nlohmann::json parseRows(std::string_view text, const fs::path& path, size_t firstLine = 1)
{
    std::string mended;
    bool isInString = false;
    for (size_t at = contains(text, "NaN") ? 0 : text.size(); at < text.size(); ++at) {
        const bool isNan = !isInString && text.substr(at, 3) == "NaN";
        const size_t length = isNan ? 3 : isInString && text[at] == '\\' ? 2 : 1;
        isInString ^= text[at] == '"';
        mended += isNan ? "null" : text.substr(at, length);
        at += length - 1;
    }
    return parseJson(mended.empty() ? text : mended, path, firstLine);
}

std::vector<TextPiece> piecesOfList(const nlohmann::json& rows, const fs::path& path)
{
    std::vector<TextPiece> pieces;
    for (size_t index = 0; index < rows.size(); ++index)
        addRow(rows[index], path, fmt::format("item {}", index + 1), pieces);
    if (pieces.empty())
        failOn(path, "none of its rows holds any text");
    return pieces;
}

bool startsWithRow(std::string_view text, const fs::path& path)
try {
    return text.starts_with('{') && isRow(parseRows(text.substr(0, text.find('\n')), path));
} catch (const Error&) {
    return false;
}

/// A file that is named as JSON must be JSON. Where it holds no rows, it is a text like the rest.
std::vector<TextPiece> readFilePieces(const fs::path& path)
{
    const std::string whole = readProse(path);
    const std::string_view text = trimmed(whole);
    const std::string extension = lowerCase(path.extension().string());
    if (extension == ".jsonl" || extension == ".ndjson" || startsWithRow(text, path))
        return parseTextRows(whole, path);
    nlohmann::json root;
    try {
        if (extension == ".json" || text.starts_with('[') || text.starts_with('{'))
            root = parseRows(whole, path);
    } catch (const Error&) {
        if (extension == ".json")
            throw;
    }
    if (isRow(root))
        return piecesOfList(nlohmann::json::array({root}), path);
    const auto holdsRows = [&](const nlohmann::json& list) {
        return list.is_array() && std::ranges::any_of(list, isRow);
    };
    if (holdsRows(root) || (root.is_array() && extension == ".json"))
        return piecesOfList(root, path);
    if (const auto list = std::find_if(root.begin(), root.end(), holdsRows); root.is_object() && list != root.end())
        return piecesOfList(*list, path);
    if (const nlohmann::json* list = memberOf(root, {"data", "rows"}); list && list->is_array() && extension == ".json")
        return piecesOfList(*list, path);
    return {{{"", std::string(text)}}};
}

size_t bytesOf(const TextPiece& piece)
{
    size_t bytes = 0;
    for (const Message& message : piece)
        bytes += message.content.size();
    return bytes;
}

/// Cuts the file's first `mostBytes` into turns.
std::vector<std::vector<TextPiece>> turnsOf(const fs::path& path, size_t turnBytes, size_t mostBytes)
{
    std::vector<std::vector<TextPiece>> turns;
    size_t bytes = 0;
    const auto add = [&](const TextPiece& piece) {
        if (bytes >= turns.size() * turnBytes)
            turns.emplace_back();
        bytes += bytesOf(piece);
        turns.back().push_back(piece);
    };
    for (const TextPiece& piece : readFilePieces(path)) {
        const auto& [role, content] = piece.front();
        if (!role.empty() && bytes < mostBytes)
            add(piece);
        for (size_t start = 0; role.empty() && start < content.size() && bytes < mostBytes; start += turnBytes)
            add({{"", std::string(wordsAt(content, start, turnBytes))}});
    }
    return turns;
}

/// In the order of their numbers' reversed bits, any first few come from across the folder.
std::vector<fs::path> interleaved(std::vector<fs::path> files)
{
    if (files.size() <= kMostFilesWithLongTurns)
        return files;
    std::vector<fs::path> order;
    const size_t count = std::bit_ceil(files.size());
    for (size_t number = 0; number < count; ++number) {
        size_t reversed = 0;
        for (size_t bit = 1; bit < count; bit *= 2)
            reversed = 2 * reversed + ((number & bit) != 0 ? 1 : 0);
        if (reversed < files.size())
            order.push_back(std::move(files[reversed]));
    }
    return order;
}

/// The start is the same whatever `mostBytes` is, so that a calibration's part and the held-out one never meet.
std::vector<TextPiece> readFolderPieces(const fs::path& folder, size_t mostBytes, std::vector<std::string>& notes)
{
    const std::vector<fs::path> files = interleaved(dataFilesIn(folder));
    const size_t turnBytes = std::clamp(kMostFilesWithLongTurns * kLongestTurn / std::max<size_t>(files.size(), 1),
                                        kShortestTurn, kLongestTurn);
    struct Round {
        std::vector<TextPiece> pieces;
        size_t bytes = 0;
    };
    std::vector<Round> rounds;
    size_t total = 0;
    std::vector<std::string> unread;
    std::string firstCause;
    for (auto file = files.begin(); file != files.end() && (rounds.empty() || rounds.front().bytes < mostBytes);
         ++file) {
        try {
            auto turns = turnsOf(*file, turnBytes, mostBytes);
            rounds.resize(std::max(rounds.size(), turns.size()));
            for (size_t round = 0; round < turns.size(); ++round) {
                for (TextPiece& piece : turns[round]) {
                    rounds[round].bytes += bytesOf(piece);
                    total += bytesOf(piece);
                    rounds[round].pieces.push_back(std::move(piece));
                }
            }
            for (; total - rounds.back().bytes >= mostBytes; rounds.pop_back())
                total -= rounds.back().bytes;
        } catch (const Error& error) {
            firstCause = unread.empty() ? error.what() : firstCause;
            unread.push_back(printable(file->lexically_relative(folder).string()));
        }
    }
    if (rounds.empty())
        failOn(folder, "this folder holds no text" + (unread.empty() ? "" : " that can be read (" + firstCause + ")"));
    if (!unread.empty())
        notes.push_back(fmt::format("The text leaves out {}. {}", listOf(unread), firstCause));
    std::vector<TextPiece> pieces;
    for (Round& round : rounds)
        std::ranges::move(round.pieces, std::back_inserter(pieces));
    return pieces;
}

} // namespace

std::string readProse(const std::filesystem::path& path)
{
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 5> containers{
        {{"PAR1\x15", "a Parquet file, so export its rows as JSON Lines"},
         {"ARROW1", "an Arrow file, so export its rows as JSON Lines"},
         {"\x1F\x8B", "compressed with gzip, so unpack it first"},
         {"\x28\xB5\x2F\xFD", "compressed with Zstandard, so unpack it first"},
         {"PK\x03\x04", "a zip archive or an office document, so unpack it or save it as text"}}};
    const LocalFile file(path);
    const std::string head = file.head(8);
    for (const auto& [magic, kind] : containers) {
        if (head.starts_with(magic))
            failOn(path, fmt::format("this is {}", kind));
    }
    const std::string raw = readText(file);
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
        if (const size_t space = text.substr(std::min(at, text.size()), 40).find_first_of(" \n");
            space != std::string_view::npos)
            return at + space;
        while (at < text.size() && (text[at] & 0xC0) == 0x80)
            ++at;
        return std::min(at, text.size());
    };
    const size_t from = start == 0 ? 0 : boundary(start);
    return text.substr(from, boundary(std::min(start + count, text.size())) - from);
}

std::vector<TextPiece> parseTextRows(std::string_view text, const fs::path& path)
{
    if (trimmed(text).starts_with('['))
        return piecesOfList(parseRows(text, path), path);
    std::vector<TextPiece> pieces;
    const std::vector<std::string_view> lines = linesOf(text);
    for (size_t index = 0; index < lines.size(); ++index) {
        if (isData(lines[index]))
            addRow(parseRows(lines[index], path, index + 1), path, fmt::format("line {}", index + 1), pieces);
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

SplitText splitText(std::vector<TextPiece> pieces, size_t leastBytes, size_t mostBytes)
{
    constexpr size_t leastHeldOut = 8000;
    size_t size = 0;
    for (const TextPiece& piece : pieces)
        size += bytesOf(piece);
    size_t left = calibrationPartOf(size, leastBytes, mostBytes, leastHeldOut);
    SplitText split;
    for (TextPiece& piece : pieces) {
        const size_t taken = std::min(left, bytesOf(piece));
        left -= taken;
        if (std::string& text = piece.front().content; piece.front().role.empty() && taken > 0 && taken < text.size()) {
            const size_t cut = wordsAt(text, 0, taken).size();
            split.heldOut.push_back({{"", text.substr(cut)}});
            text.resize(cut);
        }
        (taken > 0 ? split.calibration : split.heldOut).push_back(std::move(piece));
    }
    return split;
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
