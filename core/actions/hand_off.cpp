#include "actions/hand_off.h"

#include "base/text.h"
#include "gguf/ollama/modelfile.h"
#include "platform/child_process.h"
#include "platform/output_file.h"
#include "platform/scratch.h"

#include <fmt/format.h>

#include <set>

namespace tierscope {

bool canAddToOllama(const PreparedExport& prepared)
{
    const Model& model = *prepared.model;
    return &model.format() == &ggufFormat() && !model.source().outline().outputs.empty()
        && !prepared.preview.namesSource() && findOnPath("ollama");
}

std::string addToOllama(const PreparedExport& prepared, const Task& task)
{
    const std::filesystem::path& main = prepared.preview.files.front().path;
    const auto ask = [&](std::vector<std::string> words) {
        words.insert(words.begin(), findOnPath("ollama").value_or("ollama").string());
        ChildProcess ollama(words);
        if (!ollama.wait(task.stop))
            failOn(main, "Ollama did not take it, since " + ollama.describeEnd());
        return ollama.output();
    };
    std::set<std::string> taken;
    const std::string listed = lowerCase(ask({"list"}));
    for (const std::string_view line : linesOf(listed))
        taken.emplace(line.substr(0, line.find_first_of(": \t")));
    std::string name = gguf::ollamaNameOf(main);
    for (int number = 2; taken.contains(name); ++number)
        name = fmt::format("{}-{}", gguf::ollamaNameOf(main).substr(0, 70), number);

    // A model that came from Ollama has a Modelfile of its own, with its template and parameters.
    const std::vector<FileLayout>& companions = prepared.preview.layout.companions;
    const auto own = std::ranges::find_if(
        companions, [](const FileLayout& file) { return file.path().extension() == ".Modelfile"; });
    const ScratchFolder scratch;
    const std::filesystem::path modelfile = own == companions.end() ? scratch.path() / "Modelfile" : own->path();
    if (own == companions.end()) {
        std::string lines;
        for (const FileSize& file : prepared.preview.downloadedFiles()) {
            const std::optional<std::string> line =
                gguf::modelfileLine("FROM", std::filesystem::absolute(file.path).string());
            if (!line)
                failOn(file.path, "a Modelfile cannot hold this file's name");
            lines += *line;
        }
        writeWholeFile(modelfile, lines);
    }
    ask({"create", name, "-f", std::filesystem::absolute(modelfile).string()});
    return name;
}

} // namespace tierscope
