#include "actions/open.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "gguf/read/importance_file.h"
#include "gguf/write/gguf_target.h"
#include "gguf/write/sample.h"
#include "onnx/onnx_target.h"
#include "onnx/web/graph_names.h"
#include "platform/local_file.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

/// Names what a failed download leaves behind.
std::optional<std::string_view> whyDownloadFailed(std::string_view head)
{
    const std::string text = lowerCase(trimmed(decodeText(head)));
    if (head.empty())
        return "the file is empty";
    if (head.size() < gguf::kMagic.size() && gguf::kMagic.starts_with(head))
        return "the file is truncated: it ends inside its first four bytes";
    if (text.starts_with("version https://git-lfs"))
        return "this is a Git LFS pointer and not the file itself, so fetch it with git lfs pull";
    if (text.starts_with("<!doctype html") || text.starts_with("<html"))
        return "this is a web page and not the file itself, so download it from the file's direct link";
    if (head.find_first_not_of('\0') == std::string_view::npos)
        return "the file starts with nothing but zeros, as an unfinished download does";
    return std::nullopt;
}

/// Names the files that most often turn up in a model's place.
std::optional<std::string_view> whatElseItIs(std::string_view head)
{
    if (head.starts_with("PK\x03\x04"))
        return "this is a zip archive or a PyTorch checkpoint, not a GGUF or ONNX file";
    if (head.size() > 9 && head[8] == '{' && loadValue<uint64_t>(head.data()) < 100'000'000)
        return "this is a safetensors file, so convert it to GGUF or ONNX first";
    if (head.starts_with("lmgg") || head.starts_with("fmgg") || head.starts_with("tjgg"))
        return "this is a GGML file from before GGUF, which is not supported";
    return whyDownloadFailed(head);
}

/// The file to load comes first, and any others are further graphs of the same model.
std::vector<std::filesystem::path> onlyModelIn(const std::filesystem::path& folder)
{
    auto [models, isOneModel] = onnx::graphsInFolder(folder);
    std::error_code ignored;
    const bool hasGraphs = !models.empty();
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        const std::string name = entry.path().filename().string();
        const bool isLaterShard = globMatches("*-of-?????.gguf", name) && !contains(name, "-00001-of-");
        if (!hasGraphs && lowerCase(name).ends_with(".gguf") && !isLaterShard)
            models.push_back(entry.path());
    }
    if (models.empty())
        failOn(folder, "this folder holds no .onnx or .gguf file");
    std::vector<std::string> names;
    names.reserve(models.size());
    for (const auto& model : models)
        names.push_back(model.lexically_relative(folder).string());
    std::ranges::sort(names);
    if (hasGraphs ? !isOneModel : models.size() > 1)
        failOn(folder, fmt::format("this folder holds several models ({}), so open one of them", listOf(names)));
    return models;
}

ModelPtr asGguf(std::unique_ptr<gguf::GgufSource> source)
{
    auto target = std::make_unique<gguf::GgufTarget>(*source, source->description());
    return std::make_shared<Model>(std::move(source), std::move(target));
}

ModelPtr asOnnx(std::unique_ptr<onnx::OnnxSource> source)
{
    auto target = std::make_unique<onnx::OnnxTarget>(*source);
    return std::make_shared<Model>(std::move(source), std::move(target));
}

} // namespace

ModelPtr openModel(const std::filesystem::path& path)
{
    std::error_code ignored;
    std::vector<InputFilePtr> graphs;
    for (const auto& name : std::filesystem::is_directory(path, ignored) ? onlyModelIn(path) : std::vector{path}) {
        const auto file = std::make_shared<LocalFile>(name);
        const std::string head = file->head(256);
        if (head.starts_with(gguf::kMagic) && graphs.empty())
            return asGguf(gguf::readSource(file, path));
        if (const auto cause = whatElseItIs(head))
            failOn(name, *cause);
        // ONNX has no magic number. Writers start with the IR version, or failing that with the producer or the graph.
        if (head[0] != '\x08' && head[0] != '\x12' && head[0] != '\x3A')
            failOn(name, "this is neither a GGUF nor an ONNX model");
        graphs.push_back(file);
    }
    return asOnnx(onnx::readSource(graphs, path));
}

ImportancePtr openImportance(const std::filesystem::path& path, const Model& model, std::optional<Rounding> rounding)
{
    const auto file = std::make_shared<LocalFile>(path);
    if (const auto cause = whyDownloadFailed(file->head(256)))
        failOn(path, *cause);
    ImportanceFile contents = gguf::readImportanceFile(file, rounding.value_or(Rounding::Feedback));
    const Rounding own = contents.inputs.empty() ? Rounding::Plain : Rounding::Feedback;
    return std::make_shared<Importance>(std::move(contents), model.tensors(), rounding.value_or(own));
}

std::filesystem::path sampleModelPath()
{
    const auto folder = cacheFolder() / ("sample-" TIERSCOPE_VERSION);
    auto path = folder / "synthetic-sample-F16.gguf";
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
        std::filesystem::create_directories(folder, ignored);
        gguf::writeSample(path);
    }
    return path;
}

} // namespace tierscope
