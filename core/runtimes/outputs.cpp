#include "runtimes/outputs.h"

#include "base/bytes.h"
#include "base/cursor.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include <algorithm>

namespace tierscope {
namespace {

constexpr size_t kTokenHeaderBytes = 20;
constexpr size_t kRowHeaderCodes = 4;

} // namespace

TokenOutputs::TokenOutputs(const std::filesystem::path& path)
    : m_file(path)
{
    const std::string head = m_file.head(kTokenHeaderBytes);
    if (head.size() == kTokenHeaderBytes && head.starts_with(kMagic)) {
        m_context = loadValue<uint32_t>(&head[8]);
        m_vocabulary = loadValue<uint32_t>(&head[12]);
        m_chunks = loadValue<uint32_t>(&head[16]);
        m_scored = m_context > 2 ? m_context - 1 - m_context / 2 : 0;
    }
    const uint64_t chunkBytes = 4 * m_context + m_scored * 2 * (roundUp(m_vocabulary, 2) + kRowHeaderCodes);
    if (rows() == 0 || m_vocabulary == 0 || m_file.size() != kTokenHeaderBytes + m_chunks * chunkBytes)
        failOn(path, "these outputs are cut short, or in a form that this Tierscope does not know");
    m_tokens.resize(m_chunks * m_context);
    m_file.read(kTokenHeaderBytes, m_tokens.size() * sizeof(uint32_t), m_tokens.data());
    if (*std::ranges::max_element(m_tokens) >= m_vocabulary)
        failOn(path, "these outputs have a token beyond their vocabulary");
}

bool TokenOutputs::hasSameTokens(const TokenOutputs& other) const
{
    return m_vocabulary == other.m_vocabulary && m_context == other.m_context && m_tokens == other.m_tokens;
}

TokenOutputs::Distribution TokenOutputs::row(size_t index, std::vector<uint16_t>& buffer) const
{
    buffer.resize(roundUp(m_vocabulary, 2) + kRowHeaderCodes);
    const size_t bytes = buffer.size() * sizeof(uint16_t);
    m_file.read(kTokenHeaderBytes + m_tokens.size() * sizeof(uint32_t) + index * bytes, bytes, buffer.data());
    return {loadValue<float>(buffer.data()), loadValue<float>(&buffer[2]),
            std::span(buffer).subspan(kRowHeaderCodes, m_vocabulary),
            m_tokens[index / m_scored * m_context + m_context / 2 + index % m_scored + 1]};
}

ArrayOutputs ArrayOutputs::read(const std::filesystem::path& path)
{
    Cursor cursor(std::make_shared<LocalFile>(path));
    ArrayOutputs outputs{cursor.readString(kEmbeddings.size())};
    while (cursor.remaining() > 0) {
        const auto count = cursor.read<uint64_t>();
        if (count >> 62 != 0) {
            const uint64_t bytes = count << 2 >> 2;
            cursor.require(bytes, 1);
            (count >> 63 != 0 ? outputs.notes : outputs.texts).push_back(printable(cursor.readString(bytes)));
            continue;
        }
        cursor.require(count, sizeof(float));
        cursor.file()->read(cursor.position(), count * sizeof(float), outputs.arrays.emplace_back(count).data());
        cursor.skip(count * sizeof(float));
    }
    return outputs;
}

void ArrayOutputs::write(const std::filesystem::path& path) const
{
    std::string bytes = kind;
    for (const std::vector<float>& array : arrays) {
        appendValue<uint64_t>(bytes, array.size());
        for (const float value : array)
            appendValue(bytes, value);
    }
    for (const std::string& note : notes) {
        appendValue(bytes, uint64_t{1} << 63 | note.size());
        bytes += note;
    }
    writeWholeFile(path, bytes);
}

} // namespace tierscope
