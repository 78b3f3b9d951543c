#include "runtimes/llama/token_spelling.h"

#include "base/text.h"

#include <re2/re2.h>
#include <utf8.h>

namespace tierscope {
namespace {

/// GPT-2's vocabulary spells each byte that is not a visible letter as one of the letters from U+0100 on.
std::string bytesOfVisibleLetters(const std::string& piece)
{
    std::string bytes;
    for (auto at = piece.begin(); at != piece.end();) {
        const uint32_t letter = utf8::next(at, piece.end());
        if (letter > 0x143)
            return piece;
        bytes += static_cast<char>(letter < 0x100        ? letter
                                       : letter <= 0x120 ? letter - 0x100
                                       : letter < 0x143  ? letter - 0x121 + 0x7F
                                                         : 0xAD);
    }
    return bytes;
}

/// SentencePiece has a sign for a space, and tokens such as <0x0A> for single bytes.
std::string bytesOfSentencePiece(std::string piece)
{
    static const RE2 byte("<0x([0-9A-F]{2})>");
    static const RE2 space("▁");
    if (unsigned value = 0; RE2::FullMatch(piece, byte, RE2::Hex(&value)))
        return {static_cast<char>(value)};
    RE2::GlobalReplace(&piece, space, " ");
    return piece;
}

} // namespace

std::vector<std::string> spellTokens(const Source& source, const std::vector<uint32_t>& tokens)
{
    const std::vector<MetadataEntry>& metadata = source.metadata();
    const auto list = std::ranges::find(metadata, "tokenizer.ggml.tokens", &MetadataEntry::key);
    const auto kind = std::ranges::find(metadata, "tokenizer.ggml.model", &MetadataEntry::key);
    if (list == metadata.end() || kind == metadata.end())
        return {};
    const std::vector<std::string> pieces = source.metadataItems(static_cast<size_t>(list - metadata.begin()));
    std::vector<std::string> texts;
    std::string held;
    for (const uint32_t token : tokens) {
        const std::string piece = token < pieces.size() ? pieces[token] : "";
        held += kind->value == "gpt2" ? bytesOfVisibleLetters(piece) : bytesOfSentencePiece(piece);
        const size_t whole = std::min(firstStrayByte(held), held.size());
        const size_t taken = held.size() - whole < 4 ? whole : held.size();
        texts.push_back(utf8::replace_invalid(held.substr(0, taken)));
        held.erase(0, taken);
    }
    return texts;
}

} // namespace tierscope
