#include "runtimes/llama/gpus.h"

#include "base/error.h"
#include "base/text.h"
#include "runtimes/llama/llama_programs.h"

#include <fmt/format.h>
#include <re2/re2.h>

namespace tierscope {

std::vector<Gpu> listGpus(const std::string& llamaArguments, const Task& task)
{
    static const RE2 entry(R"(\s*(\S+): (.*) \((\d{1,9}) MiB, (\d{1,9}) MiB free\)\s*)", RE2::Latin1);
    const auto process = LlamaPrograms(llamaArguments, task).start("llama-perplexity", {}, task, {"--list-devices"});
    if (!process->wait(task.stop))
        throw Error(fmt::format("llama.cpp could not list its devices: {}.", process->describeEnd()));
    std::vector<Gpu> gpus;
    for (const std::string_view line : linesOf(process->output())) {
        // A BLAS library is listed too, with no memory.
        if (Gpu gpu; RE2::FullMatch(std::string(line), entry, &gpu.name, &gpu.description, &gpu.bytes, &gpu.free)
            && gpu.bytes > 0)
            gpus.push_back({printable(gpu.name), printable(gpu.description), gpu.bytes << 20, gpu.free << 20});
    }
    return gpus;
}

bool isGpuName(std::string_view text)
{
    static const RE2 name(R"((?i)\s*(free|[a-z]+\d+)\s*)");
    return RE2::FullMatch(std::string(text), name);
}

Gpu findGpu(std::string_view name, const std::string& llamaArguments, const Task& task)
{
    const std::vector<Gpu> gpus = listGpus(llamaArguments, task);
    if (gpus.empty())
        throw Error("llama.cpp finds no GPU here, so give the memory as a size.");
    if (equalsIgnoringCase(trimmed(name), "free"))
        return std::ranges::max(gpus, {}, &Gpu::free);
    std::vector<std::string> names;
    for (const Gpu& gpu : gpus) {
        if (equalsIgnoringCase(trimmed(name), gpu.name))
            return gpu;
        names.push_back(gpu.name);
    }
    throw Error(fmt::format("llama.cpp finds no GPU called {}, only {}.", printable(name), listOf(names)));
}

} // namespace tierscope
