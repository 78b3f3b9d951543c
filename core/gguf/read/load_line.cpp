#include "gguf/read/load_line.h"

#include "base/text.h"
#include "platform/console.h"
#include "platform/llama_install.h"

#include <fmt/format.h>

#include <algorithm>

namespace tierscope::gguf {
namespace {

constexpr uint64_t kRankPooling = 4;

/// "llama-server", or "llama serve" where PATH has only the one program.
std::string typedCommand(std::string_view program)
{
    const auto found = findLlamaOnPath(program);
    return found && !found->subcommand.empty() ? fmt::format("llama {}", found->subcommand) : std::string(program);
}

/// For the options that take a list of files, with commas between them.
std::string asListItem(const std::string& path)
{
    if (path.find_first_of(",\"") == std::string::npos)
        return shellQuoted(path);
    return shellQuoted('"' + replaced(path, "\"", "\"\"") + '"');
}

} // namespace

Use useOf(const std::vector<Header>& shards)
{
    const auto hasTensor = [&](std::string_view start) {
        return std::ranges::any_of(shards, [&](const Header& shard) {
            return std::ranges::any_of(shard.tensors,
                                       [&](const TensorRecord& record) { return record.name.starts_with(start); });
        });
    };
    const Header& header = shards.front();
    const ModelKeys keys(header);
    const std::string type = header.text("general.type");
    if (type == "adapter")
        return Use::Adapter;
    if (type == "imatrix")
        return Use::ImportanceMatrix;
    if (type == "mmproj")
        return Use::Projector;
    if (!hasTensor("") && header.find("tokenizer.ggml.tokens"))
        return Use::Vocabulary;
    if (keys.architecture().empty()
        && std::ranges::any_of(std::array{"model.diffusion_model.", "first_stage_model.", "double_blocks.",
                                          "transformer_blocks.", "joint_blocks.", "input_blocks.", "patch_embedding.",
                                          "x_embedder."},
                               hasTensor))
        return Use::Images;
    const Use usual = keys.rules().use;
    // Ollama keeps a vision tower in the language model's file.
    if (usual == Use::Text && hasTensor("v.") && hasTensor("blk."))
        return Use::Ollama;
    if (usual != Use::Text && usual != Use::Embeddings)
        return usual;
    const uint64_t pooling = keys.figure("pooling_type");
    if (pooling == kRankPooling || (usual == Use::Embeddings && hasTensor("cls.")))
        return Use::Reranking;
    if (pooling > 0 || keys.figure("attention.causal", 1) == 0)
        return Use::Embeddings;
    const bool hasOnlyDrafts = keys.figure("nextn_predict_layers") > 0 && hasTensor("blk.") && !hasTensor("blk.0.");
    return hasOnlyDrafts ? Use::Draft : usual;
}

std::string noteOn(Use use)
{
    constexpr std::string_view beside = "in its load line, MODEL.gguf stands for the model that it was made for.";
    switch (use) {
    case Use::Draft: return fmt::format("This is a draft model: {}", beside);
    case Use::Vocoder: return fmt::format("This is a vocoder: {}", beside);
    case Use::Projector: return fmt::format("This is a projector: {}", beside);
    case Use::Adapter: return fmt::format("This is an adapter: {}", beside);
    case Use::ControlVector:
        return fmt::format("This is a control vector, which llama.cpp reads only as F32, so it gets no smaller; {}",
                           beside);
    case Use::ImportanceMatrix:
        return "This is an importance matrix and not a model, so it gets no smaller: give it to --imatrix.";
    default: return {};
    }
}

std::string flagsFor(const Placement& placement, Use use)
{
    if (use > Use::Speech || use == Use::Ollama)
        return {};
    // Without flash attention the working buffers would grow with heads times context. llama-server would keep a
    // sliding window's cache for each of four slots.
    std::string flags = fmt::format(" -np 1 -ngl 999 -c {} -fa on", placement.contextTokens);
    if (placement.cacheType != CacheType::Half)
        flags += fmt::format(" -ctk {0} -ctv {0}", placement.cacheTypeName());
    // llama.cpp would otherwise copy the experts to the GPU, layer by layer, to read a prompt.
    if (placement.cpuExperts > 0)
        flags += fmt::format(" {} --no-op-offload",
                             placement.cpuExperts >= kAllLayers ? "--cpu-moe"
                                                                : fmt::format("--n-cpu-moe {}", placement.cpuExperts));
    return flags;
}

std::string loadLineFor(const Header& header, Use use, const std::filesystem::path& file,
                        const std::filesystem::path& projector)
{
    const std::string path =
        shellQuoted(file.string()) + (projector.empty() ? "" : " --mmproj " + shellQuoted(projector.string()));
    const auto line = [](std::string_view program, std::string_view model, std::string_view rest = {}) {
        return fmt::format("{} -m {}{}{}", typedCommand(program), model, rest.empty() ? "" : " ", rest);
    };
    constexpr std::string_view other = "MODEL.gguf";
    const std::string story = "-p " + shellQuoted("Once upon a time");
    const std::string greeting = "-p " + shellQuoted("Hello there");
    switch (use) {
    case Use::Text: break;
    case Use::Ollama: return "# llama.cpp does not load Ollama's own dialect of GGUF: add it to Ollama";
    case Use::Embeddings: return line("llama-server", path, "--embeddings");
    case Use::Reranking: return line("llama-server", path, "--reranking");
    case Use::TextDiffusion: return line("llama-diffusion-cli", path, story + " --diffusion-eps 0.001");
    case Use::Speech:
        return line("llama-tts", path, fmt::format("--mmproj MMPROJ.gguf {} --output hello.wav", greeting));
    case Use::Vocoder: return line("llama-tts", other, fmt::format("--model-vocoder {} {}", path, greeting));
    case Use::Draft: {
        const std::string_view type = ModelKeys(header).rules().draftType;
        return line("llama-server", other,
                    fmt::format("--model-draft {}{}{}", path, type.empty() ? "" : " --spec-type ", type));
    }
    case Use::Projector: return line("llama-server", other, "--mmproj " + path);
    case Use::Adapter: return line("llama-cli", other, "--lora " + asListItem(file.string()));
    case Use::ControlVector: return line("llama-cli", other, "--control-vector " + asListItem(file.string()));
    case Use::ImportanceMatrix:
        return fmt::format("{} --imatrix {} {} Q4_K_M", typedCommand("llama-quantize"), path, other);
    case Use::Vocabulary: return line("llama-tokenize", path, "-p " + shellQuoted("Some text"));
    case Use::Images: return "# llama.cpp loads no image or video model: use ComfyUI-GGUF or stable-diffusion.cpp";
    }
    if (header.text("general.architecture").empty())
        return "# llama.cpp loads no file that names no architecture";
    return header.find("tokenizer.chat_template") || !projector.empty()
        ? line("llama-cli", path)
        : line("llama-completion", path, story + " -n 64");
}

} // namespace tierscope::gguf
