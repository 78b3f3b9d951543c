#include "actions/open.h"

#include "actions/convert_upstream.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "checkpoint/checkpoint_source.h"
#include "checkpoint/safetensors.h"
#include "gguf/ollama/store.h"
#include "gguf/read/importance_file.h"
#include "gguf/write/gguf_target.h"
#include "gguf/write/sample.h"
#include "onnx/onnx_target.h"
#include "onnx/weights/naming.h"
#include "platform/local_file.h"
#include "platform/system.h"
#include "runtimes/llama/converter.h"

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
        return "this is a zip archive or a PyTorch checkpoint, which is never loaded: open the model's safetensors "
               "files";
    if (head.starts_with("\x80\x02") || head.starts_with("\x80\x04"))
        return "this is a pickle, which is never loaded: open the model's safetensors files";
    if (head.starts_with("lmgg") || head.starts_with("fmgg") || head.starts_with("tjgg"))
        return "this is a GGML file from before GGUF, which is not supported";
    return whyDownloadFailed(head);
}

ModelPtr asGguf(const FoundModel& found, std::unique_ptr<gguf::GgufSource> source)
{
    auto target = std::make_unique<gguf::GgufTarget>(*source, source->description());
    source->addNotes(found.tree->notes());
    source->useStoredCopy();
    return std::make_shared<Model>(std::move(source), std::move(target));
}

ModelPtr asOnnx(const FoundModel& found, std::unique_ptr<onnx::OnnxSource> source)
{
    auto target = std::make_unique<onnx::OnnxTarget>(*source);
    source->addNotes(found.tree->notes());
    source->useStoredCopy();
    return std::make_shared<Model>(std::move(source), std::move(target));
}

std::unique_ptr<gguf::GgufSource> readCheckpoint(const FoundModel& found, const InputFilePtr& file, const Task& task)
{
    auto source = checkpoint::readSource({found.tree, file}, found.name,
                                         [&](const std::string& name, const std::string& revision) {
                                             const FoundModel base = findBaseOf(found, name, revision);
                                             return checkpoint::Place{base.tree, base.tree->open(base.files.front())};
                                         });
    const std::optional<Error>& refusal = source->whyNotExportable();
    if (!refusal || refusal->remedy() != Remedy::SetUpConverter || !isConverterInstalled())
        return source;
    try {
        return convertedUpstream(found, *source, task);
    } catch (const ReadError&) {
        throw;
    } catch (const Error& error) {
        source->refuseExport(error);
        return source;
    }
}

ModelPtr readModel(const FoundModel& found, bool isRemote, const Task& task)
{
    const std::filesystem::path& path = found.name;
    std::vector<InputFilePtr> graphs;
    for (const std::filesystem::path& name : found.files) {
        const InputFilePtr file = found.tree->open(name);
        const std::string head = file->head(256);
        if (head.starts_with(gguf::kMagic) && graphs.empty())
            return asGguf(found, gguf::readSource(file, path));
        if (checkpoint::looksLikeSafetensors(head) && graphs.empty())
            return asGguf(found, readCheckpoint(found, file, task));
        if (gguf::looksLikeManifest(head) && graphs.empty() && !isRemote)
            return asGguf(found, gguf::readOllamaSource(file));
        if (const auto cause = whatElseItIs(head))
            failOn(name, *cause);
        // ONNX has no magic number. Writers start with the IR version, or failing that with the producer or the graph.
        if (head[0] != '\x08' && head[0] != '\x12' && head[0] != '\x3A')
            failOn(name, "this is neither a GGUF nor an ONNX model, nor a safetensors file");
        graphs.push_back(file);
    }
    return asOnnx(found, onnx::readSource(graphs, *found.tree, found.place, path));
}

} // namespace

ModelPtr openModel(const std::filesystem::path& named, const Task& task)
{
    const FoundModel found = findModel(named);
    try {
        return readModel(found, isRemoteName(named), task);
    } catch (const ReadError&) {
        throw;
    } catch (const Error&) {
        found.tree->forgetCached();
        throw;
    }
}

ModelPtr openVersionOf(const Model& original, const std::filesystem::path& named)
{
    const std::vector<std::filesystem::path> originals = original.source().graphFiles();
    if (originals.size() == 1 || !equalsIgnoringCase(named.extension().string(), ".onnx"))
        return openModel(named);
    const FoundModel found = findModel(named);
    const std::filesystem::path& file = found.files.front();
    const std::string suffix = file.filename().string().substr(onnx::variantOf(file).base.size());
    std::vector<InputFilePtr> graphs;
    graphs.reserve(originals.size());
    for (const std::filesystem::path& graph : originals)
        graphs.push_back(found.tree->open(file.parent_path() / (onnx::variantOf(graph).base + suffix)));
    return asOnnx(found, onnx::readSource(graphs, *found.tree, found.place, found.name));
}

ImportancePtr openImportance(const std::filesystem::path& path, const Model& model, std::optional<Rounding> rounding)
{
    const auto file = std::make_shared<LocalFile>(path);
    if (const auto cause = whyDownloadFailed(file->head(256)))
        failOn(path, *cause);
    return openImportance(file, model, rounding);
}

ImportancePtr openImportance(const InputFilePtr& file, const Model& model, std::optional<Rounding> rounding)
{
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
