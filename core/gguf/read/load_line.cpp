#include "gguf/read/load_line.h"

#include "base/text.h"

#include <fmt/format.h>

namespace tierscope::gguf {

std::string loadLineFor(const Header& header, const std::filesystem::path& file)
{
    const std::string model = shellQuoted(file.string());
    if (header.find(header.text("general.architecture") + ".pooling_type"))
        return fmt::format("llama-embedding -m {} -p 'Some text'", model);
    if (header.find("tokenizer.chat_template"))
        return fmt::format("llama-cli -m {}", model);
    return fmt::format("llama-completion -m {} -p 'Once upon a time' -n 64", model);
}

} // namespace tierscope::gguf
