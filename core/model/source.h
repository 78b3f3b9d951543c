#pragma once

#include "base/error.h"
#include "base/typed_size.h"
#include "model/layout.h"
#include "model/operator_graph.h"
#include "model/taps.h"
#include "model/tile_reader.h"
#include "storage/store.h"
#include "tasks/task.h"

#include <climits>
#include <unordered_map>

namespace tierscope {

struct MetadataEntry {
    std::string key;
    /// Cut short where it is long.
    std::string value;
    /// The length of an array, or 0.
    uint64_t items = 0;
};

/// What a model's header or config says of it as a whole. A figure that is not stated is 0.
struct Outline {
    std::string architecture;
    uint64_t context = 0;
    uint64_t vocabulary = 0;
    uint64_t expertsPerToken = 0;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
};

/// How a model holds a tensor of the model that it was made from.
struct Counterpart {
    /// Gives a tile of the original's rows.
    using Reader = std::function<void(const Tile&, TileReader&, float*)>;

    std::string type;
    const Tier* tier = nullptr;
    uint64_t bytes = 0;
    /// Empty if it cannot be decoded.
    Reader read;
    std::optional<size_t> blockSize;
};

/// Reads a decodable tensor with its rows cut as those of another of the same shape.
Counterpart::Reader readerLike(Tensor tensor, const Tensor& original);

/// What was opened: files that are only read, as tensors and metadata. It never changes, and any thread may use it.
class Source {
public:
    struct Contents {
        /// As the user named it: a file, a folder, or a Hub name with its revision pinned.
        std::filesystem::path path;
        /// The file to load comes first.
        std::vector<InputFilePtr> files;
        /// Other files that a download includes, such as a folder's tokenizer.
        std::vector<InputFilePtr> companions;
        std::vector<Tensor> tensors;
        std::vector<MetadataEntry> metadata;
        Outline outline;
        /// Generated for trying the program, not trained.
        bool isSynthetic = false;
        /// What the format found worth saying, a sentence each.
        std::vector<std::string> notes;
        /// What the runtime multiplies the head's outputs by.
        double logitScale = 1;
        /// The layers from this one on only guess at later tokens, and have no part in the outputs.
        std::optional<int> firstDraftLayer;
        /// Where the main file's own name says nothing of the model.
        std::filesystem::path defaultOutputPath;
        /// The source in its target's format, if the files are in another.
        InputFilePtr converted;
        /// Why that is no use to a runtime.
        std::optional<Error> whyNotConverted;
        /// Why the runtime would refuse a file that can be exported all the same, as a clause.
        std::string whyNotRunnable;
    };

    virtual ~Source() = default;

    const std::filesystem::path& path() const { return m_contents.path; }
    const std::filesystem::path& mainFile() const { return m_contents.files.front()->location(); }
    /// Files that are made from it are by default named after this path, and put beside it.
    const std::filesystem::path& defaultOutputPath() const { return m_contents.defaultOutputPath; }
    /// Fit to print.
    const std::string& name() const { return m_name; }
    /// The same, but with its folder or repository where the name is one that any model has, such as model.onnx.
    std::string title() const;
    const Outline& outline() const { return m_contents.outline; }
    /// Made anew with each call.
    virtual OperatorGraph operatorGraph() const { return {}; }
    /// Null if a runtime loads the files as they are.
    const InputFilePtr& converted() const { return m_contents.converted; }
    /// Whether a runtime can be given the main file's location.
    bool isLoadable() const;
    /// Whether reading its weights takes the network.
    bool isRemote() const { return m_isRemote; }
    /// Whether it is read whole only on request, being remote or larger than this machine's memory.
    bool isSampled() const { return m_isSampled; }
    std::optional<uint64_t> fetchedBytes() const;
    /// "Fetched 61 MB of 3.4 GB", "Fetched all 3.4 GB", or empty.
    std::string describeFetched() const;
    /// Throws if it can only be inspected.
    void requireExportable() const;
    const std::optional<Error>& whyNotExportable() const { return m_contents.whyNotConverted; }
    /// For whoever opens it.
    void refuseExport(const Error& why);
    const std::vector<InputFilePtr>& files() const { return m_contents.files; }
    const std::vector<InputFilePtr>& companions() const { return m_contents.companions; }
    const std::vector<Tensor>& tensors() const { return m_contents.tensors; }
    const std::vector<MetadataEntry>& metadata() const { return m_contents.metadata; }
    bool isSynthetic() const { return m_contents.isSynthetic; }
    double logitScale() const { return m_contents.logitScale; }
    bool isDraft(const Tensor& tensor) const
    {
        return !tensor.isInProjector && tensor.layer >= m_contents.firstDraftLayer.value_or(INT_MAX);
    }
    /// Whether a run on text passes through it.
    bool shapesOutputs(const Tensor& tensor) const { return !tensor.isInProjector && !isDraft(tensor); }

    /// By id. Null if there is none.
    const Tensor* find(const std::string& id) const;
    /// Of one of this model's own tensors.
    size_t indexOf(const Tensor& tensor) const { return static_cast<size_t>(&tensor - tensors().data()); }
    virtual std::optional<Counterpart> counterpartOf(const Tensor& original) const;

    uint64_t weights() const { return m_weights; }
    /// Without a projector's.
    uint64_t mainWeights() const { return m_mainWeights; }
    /// What to know when reading its figures, a sentence each.
    std::vector<std::string> notes() const;
    /// For whoever opens it.
    void addNotes(const std::vector<std::string>& notes);
    /// Differs between any two sources, and between any two states of one, whatever its model card says.
    const std::string& identity() const { return m_identity; }
    /// Throws if a file that is still to be read has been written to.
    void checkUnchanged() const;
    /// The same for one tensor's.
    void checkUnchanged(size_t tensor) const;

    /// The file that a runtime loads it from. One that has to be downloaded or converted first is kept in the store.
    std::filesystem::path runnableFile(const Task& task) const;
    /// Reads a remote source from such a copy from now on, if the store has one.
    void useStoredCopy() const;
    /// "<file>: tensor <id> <cause>."
    std::string faultOfTensor(size_t tensor, std::string_view cause) const;
    /// Throws that as an Error.
    [[noreturn]] void failOnTensor(size_t tensor, std::string_view cause) const;

    /// Reads the items of a metadata array from the file.
    virtual std::vector<std::string> metadataItems(size_t /*entry*/) const { return {}; }
    /// A line to paste that loads it as it is.
    virtual std::string loadLine() const = 0;
    virtual std::optional<RuntimeDownload> runtime() const { return {}; }
    /// Those of its files that a runtime is told to load. The main one comes first.
    virtual std::vector<std::filesystem::path> graphFiles() const { return {mainFile()}; }
    /// The same for an export, given its main file.
    virtual std::vector<std::filesystem::path> graphFilesBeside(const std::filesystem::path& main) const
    {
        return {main};
    }
    /// Each graph, laid out in the folder. For a format whose runtime shows only a graph's outputs.
    virtual std::vector<TappedModel> tapped(const std::filesystem::path& /*folder*/) const { return {}; }

protected:
    explicit Source(Contents contents);

private:
    struct RunnableFile {
        InputFilePtr file;
        std::filesystem::path name;
    };
    std::vector<RunnableFile> runnableFiles() const;
    void useCopy(store::Folder copy) const;

    Contents m_contents;
    std::string m_identity;
    /// How many of its files, from the first, hold weights. A converted source has read the others already.
    size_t m_weightFiles = 0;
    mutable std::mutex m_copying;
    mutable store::Folder m_copy;
    std::string m_name;
    uint64_t m_weights = 0;
    uint64_t m_mainWeights = 0;
    bool m_isRemote = false;
    bool m_isSampled = false;
    std::unordered_map<std::string, size_t> m_byId;
};

} // namespace tierscope
