// The tables follow llama.cpp 1.0.0. They list what is safe, so an option that is newer is kept out.
#include "runtimes/llama/ambient_options.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/llama_install.h"
#include "storage/json_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace tierscope {
namespace {

/// "--no-mmap", "mmap" and "LLAMA_ARG_NO_MMAP" are all "mmap".
std::string optionNamedBy(std::string_view spelling)
{
    std::string name = lowerCase(spelling);
    std::ranges::replace(name, '_', '-');
    for (const std::string_view start : {"--", "-", "llama-arg-", "no-"}) {
        // --no-host is about buffers, and is no opposite of --host.
        if (name.starts_with(start) && name != "no-host")
            name.erase(0, start.size());
    }
    return name;
}

// clang-format off
/// Says only where on this machine the work is done.
bool placesWork(const std::string& option)
{
    static const std::set<std::string_view> options{
        "n-gpu-layers", "gpu-layers", "ngl", "device", "dev", "split-mode", "sm", "tensor-split", "ts", "main-gpu", "mg",
        "override-tensor", "ot", "cpu-moe", "cmoe", "n-cpu-moe", "ncmoe", "n-cpu-ffn", "moe-cache-mib",
        "moe-cache-cpu-share", "fit", "fit-target", "fitt", "fit-ctx", "fitc", "kv-offload", "kvo", "nkvo", "op-offload",
        "no-host", "flash-attn", "fa", "repack", "numa", "mmap", "mlock", "dio", "direct-io", "load-mode", "lazy-mode",
        "threads", "t", "threads-batch", "tb", "prio", "poll"};
    return options.contains(option);
}

/// A run's own arguments override it, or it is about sampling and chat, which no run uses.
bool isWithoutEffect(const std::string& option)
{
    static const std::set<std::string_view> options{
        "version", "model", "m", "ctx-size", "c", "port", "parallel", "n-parallel", "np", "offline", "n-predict",
        "predict", "n", "seed", "s", "temp", "temperature", "top-k", "top-p", "min-p", "repeat-penalty", "repeat-last-n",
        "presence-penalty", "frequency-penalty", "jinja", "chat-template", "chat-template-file", "chat-template-kwargs",
        "reasoning", "reasoning-format", "reasoning-budget", "reasoning-effort", "think", "think-budget",
        "system-prompt", "sys", "color", "alias", "tags", "ui", "webui", "metrics", "endpoint-metrics", "cache-ram",
        "cache-prompt", "cache-reuse", "cont-batching", "models-max"};
    return options.contains(option);
}
// clang-format on

void readConfigFile(const std::filesystem::path& file, const std::vector<std::string>& arguments,
                    std::vector<std::string>& inForce)
{
    const std::string text = readTextFile(file);
    // Other sections are presets, which a program takes only when it is asked to.
    bool applies = true;
    size_t number = 0;
    for (const std::string_view whole : linesOf(text)) {
        ++number;
        const std::string_view line = trimmed(whole);
        if (line.starts_with('[')) {
            const std::string_view section = trimmed(line.substr(1, line.find(']') - 1));
            applies = section.empty() || section == "*" || section == "default";
        }
        if (!applies || line.empty() || contains("[;#", line.substr(0, 1)))
            continue;
        const std::string_view key = trimmed(line.substr(0, line.find('=')));
        const std::string option = optionNamedBy(key);
        if (isWithoutEffect(option))
            continue;
        const bool isAskedFor = std::ranges::any_of(
            arguments, [&](const std::string& word) { return word.starts_with('-') && optionNamedBy(word) == option; });
        if (!placesWork(option) && !isAskedFor)
            failOn(file,
                   fmt::format("line {} sets \"{}\" for every llama.cpp program, which could change or redirect this "
                               "run, so move it to a named section",
                               number, key),
                   Remedy::RepeatInLlamaArguments);
        inForce.emplace_back(line);
    }
}

std::vector<std::string> helperWordsFor(std::string_view setting)
{
    static const std::set<std::string_view> longForms{"n-gpu-layers", "gpu-layers", "device",          "split-mode",
                                                      "tensor-split", "main-gpu",   "override-tensor", "n-cpu-moe"};
    static const std::set<std::string_view> shortForms{"ngl", "dev", "sm", "ts", "mg", "ot", "ncmoe"};
    const std::string option = optionNamedBy(trimmed(setting.substr(0, setting.find('='))));
    const std::string value(trimmed(setting.substr(setting.find('=') + 1)));
    if (option == "cpu-moe" || option == "cmoe")
        return value == "1" || value == "true" || value == "on" ? std::vector<std::string>{"-cmoe"}
                                                                : std::vector<std::string>();
    if (longForms.contains(option) || shortForms.contains(option))
        return {(longForms.contains(option) ? "--" : "-") + option, value};
    return {};
}

} // namespace

AmbientOptions readAmbientOptions(const std::vector<std::string>& arguments)
{
    AmbientOptions options;
    for (const std::filesystem::path& file : llamaConfigFiles()) {
        if (std::error_code ignored; std::filesystem::is_regular_file(file, ignored))
            readConfigFile(file, arguments, options.inForce);
    }
    for (const std::string& variable : llamaVariables()) {
        const std::string name = variable.substr(0, variable.find('='));
        if (placesWork(optionNamedBy(name)))
            options.inForce.push_back(variable);
        else
            options.withheld.push_back(name);
    }
    for (const std::string& setting : options.inForce)
        append(options.asArguments, helperWordsFor(setting));
    return options;
}

} // namespace tierscope
