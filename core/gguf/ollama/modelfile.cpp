#include "gguf/ollama/modelfile.h"

#include "base/glob.h"
#include "base/text.h"
#include "platform/console.h"

#include <fmt/format.h>

namespace tierscope::gguf {

std::optional<std::string> modelfileLine(std::string_view directive, std::string_view value)
{
    // The format has no escapes: a value ends at the first three quotes that a space follows.
    if (contains(value, R"(""")") || value.starts_with('"'))
        return std::nullopt;
    return fmt::format("{} \"\"\"{}\"\"\"\n", directive, value);
}

std::string ollamaNameOf(const std::filesystem::path& model)
{
    constexpr size_t longestName = 80;
    std::string name = lowerCase(model.stem().string()).substr(0, longestName);
    std::ranges::replace_if(name, [](char letter) { return !globMatches("[a-z0-9._-]", std::string(1, letter)); }, '_');
    if (name.starts_with('-') || name.starts_with('.'))
        name.front() = '_';
    return name;
}

void addModelfile(const std::string& laterLines, const Attachments& attachments, Layout& layout)
{
    const std::filesystem::path& model = layout.files.front().path();
    std::string firstLines;
    for (const FileLayout& shard : layout.files) {
        const std::optional<std::string> line = modelfileLine("FROM", "./" + shard.path().filename().string());
        if (!line) {
            layout.notes.emplace_back("A Modelfile cannot hold that file name, so there is none.");
            return;
        }
        firstLines += *line;
    }
    if (layout.files.size() > 1)
        layout.notes.emplace_back("Ollama 0.24 and earlier take no split model.");
    FileLayout& file = layout.companions.emplace_back(
        (model.extension() == ".gguf" ? model.parent_path() / model.stem() : model).string() + ".Modelfile");
    file.append(firstLines + laterLines);

    layout.notes.push_back(fmt::format("Add it to Ollama with: ollama create {} -f {}", ollamaNameOf(model),
                                       printable(shellQuoted(file.path().string()))));
    for (const auto& [copy, blob] : attachments)
        layout.companions.emplace_back(model.parent_path() / copy).append(Extent{blob, 0, blob->size()});
}

} // namespace tierscope::gguf
