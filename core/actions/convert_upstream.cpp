#include "actions/convert_upstream.h"

#include "base/stop_scope.h"
#include "base/text.h"
#include "checkpoint/config.h"
#include "checkpoint/conversion.h"
#include "model/layout_writer.h"
#include "platform/model_stores.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"
#include "runtimes/llama/converter.h"
#include "storage/store.h"

#include <re2/re2.h>

namespace tierscope {
namespace {

constexpr std::string_view kConvertedModel = "model.gguf";
constexpr std::string_view kConvertedProjector = "mmproj.gguf";
constexpr std::string_view kProjectorFault = "mmproj.txt";

/// The weights, and the data beside them and in sentence-transformers' modules. None is code or a pickle.
std::vector<InputFilePtr> inputsOf(const FileTree& tree, const std::filesystem::path& folder, const Source& listed)
{
    static const RE2 data(R"(\.(json|jinja|txt|model|tiktoken)$|^README\.md$)");
    static const RE2 module(R"(^\d+_|^additional_chat_templates$)");
    std::vector<InputFilePtr> files;
    std::ranges::copy_if(listed.files(), std::back_inserter(files),
                         [](const InputFilePtr& file) { return file->location().extension() == ".safetensors"; });
    for (const std::filesystem::path& entry : tree.entriesOf(folder)) {
        const std::string name = entry.filename().string();
        if (tree.isFile(entry) && RE2::PartialMatch(name, data))
            files.push_back(tree.open(entry));
        for (const auto& inner :
             RE2::PartialMatch(name, module) ? tree.entriesOf(entry) : std::vector<std::filesystem::path>()) {
            if (tree.isFile(inner)
                && (inner.extension() == ".safetensors" || RE2::PartialMatch(inner.filename().string(), data)))
                files.push_back(tree.open(inner));
        }
    }
    return files;
}

void download(const std::vector<InputFilePtr>& files, const std::filesystem::path& from,
              const std::filesystem::path& to, const Task& task)
{
    const WholeRead whole(files);
    double done = 0;
    for (const InputFilePtr& file : files) {
        const std::filesystem::path copy = to / file->location().lexically_relative(from);
        makeFolders(copy.parent_path());
        writeCopy(file, copy);
        task.report((done += static_cast<double>(file->size())) / static_cast<double>(totalSize(files)));
    }
    whole.verify();
}

/// The converter's word for the type that loses nothing.
std::string floatTypeOf(const Source& listed)
{
    const auto largest = std::ranges::max_element(listed.tensors(), {}, &Tensor::weights);
    const bool isPlain = largest != listed.tensors().end() && (largest->type == "F32" || largest->type == "F16");
    return isPlain ? lowerCase(largest->type) : "bf16";
}

} // namespace

std::unique_ptr<gguf::GgufSource> convertedUpstream(const FoundModel& found, const Source& listed, const Task& task)
{
    const StopScope scope(task.stop);
    const std::filesystem::path parent = listed.mainFile().parent_path();
    const std::filesystem::path folder = parent.empty() ? "." : parent;
    const std::vector<InputFilePtr> inputs = inputsOf(*found.tree, folder, listed);
    const nlohmann::json config = checkpoint::Folder(found.tree, folder).json("config.json");
    const bool hasProjector =
        checkpoint::upstreamClassOf(checkpoint::classOf(config)).value_or(checkpoint::UpstreamClass()).hasProjector
        && std::ranges::any_of(listed.tensors(), [](const Tensor& tensor) {
               return RE2::PartialMatch(tensor.name, "vis|audio|vpm|whisper");
           });
    std::string identity = "upstream";
    for (const InputFilePtr& file : inputs)
        identity += ' ' + file->identity();

    const store::Key key(store::Kind::Models, identity);
    store::Folder kept = store::find(key);
    const auto fill = [&](const std::filesystem::path& output) {
        const uint64_t needed = totalSize(inputs) * (isOnHub(folder) ? 2 : 1);
        if (std::error_code unknown; std::filesystem::space(output, unknown).available < needed)
            failOn(found.name,
                   fmt::format("converting it takes {} of disk, which {} does not have", formatBytes(needed),
                               output.parent_path().string()));
        task.beginStage("Converting");
        task.say(fmt::format("{} {} with llama.cpp's converter, into the cache",
                             isOnHub(folder) ? "Downloading and converting" : "Converting",
                             formatBytes(totalSize(inputs))));
        const ScratchFolder scratch;
        const double fetching = isOnHub(folder) ? 0.6 : 0;
        const std::filesystem::path local =
            isOnHub(folder) ? scratch.path() : std::filesystem::absolute(folder).lexically_normal();
        if (isOnHub(folder))
            download(inputs, folder, local, task.part(0, fetching));
        ConverterJob job{local, found.name, output / kConvertedModel, floatTypeOf(listed), listed.name()};
        runConverter(job, task.part(fetching, hasProjector ? 0.9 : 1));
        job.output = output / kConvertedProjector;
        job.isProjector = true;
        try {
            if (hasProjector)
                runConverter(job, task.part(0.9, 1));
        } catch (const Error& error) {
            writeWholeFile(output / kProjectorFault, error.what());
        }
        listed.checkUnchanged();
    };
    kept = kept ? kept : store::make(key, fill);

    const InputFilePtr model = store::open(kept, kConvertedModel);
    const std::string fault =
        nameIsTaken(*kept / kProjectorFault) ? store::open(kept, kProjectorFault)->head(SIZE_MAX) : "";
    const auto amend = [&](Source::Contents& contents, gguf::Description& description) {
        // What is on this machine must not be written over, and what is on the Hub is not read again.
        contents.files = isOnHub(folder) ? contents.files : inputs;
        contents.defaultOutputPath = listed.defaultOutputPath();
        contents.converted = model;
        contents.notes.emplace_back("llama.cpp's own converter read this model, so Tierscope's checks of its settings "
                                    "and tokens did not apply.");
        description.whyNoProjector = fault;
    };
    return gguf::readSource(model, found.name, amend,
                            hasProjector && fault.empty() ? store::open(kept, kConvertedProjector) : nullptr);
}

} // namespace tierscope
