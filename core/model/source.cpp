#include "model/source.h"

#include "base/text.h"
#include "platform/model_stores.h"
#include "platform/system.h"

#include <fmt/format.h>

namespace tierscope {
namespace {

std::span<const uint64_t> withoutLeadingOnes(std::span<const uint64_t> shape)
{
    return {std::ranges::find_if(shape, [](uint64_t size) { return size != 1; }), shape.end()};
}

} // namespace

Source::Source(Contents contents)
    : m_contents(std::move(contents))
    , m_name(defaultOutputPath().empty() ? files().front()->name() : printable(defaultOutputPath().stem().string()))
{
    if (defaultOutputPath().empty())
        m_contents.defaultOutputPath = outsideStores(mainFile());
    describeTensors(m_contents.tensors);
    // An ONNX graph may be at hand while its data is not.
    m_isRemote = !converted() && isAnyRemote(files());
    for (const Tensor& tensor : tensors()) {
        m_byId.emplace(tensor.id, m_byId.size());
        m_weights += tensor.weights();
        m_mainWeights += tensor.isInProjector ? 0 : tensor.weights();
        m_weightFiles = std::max(m_weightFiles, tensor.file + 1);
        m_isRemote |= files()[tensor.file]->fetchedBytes().has_value();
        if (const Extent& bytes = tensor.storage.bytes; bytes.source)
            bytes.source->noteTensor(bytes.offset, bytes.size);
    }
    m_weightFiles = converted() ? m_weightFiles : files().size();
    for (const InputFilePtr& file : files()) {
        if (file->name() != "README.md")
            m_identity += file->identity() + ' ';
    }
    m_isSampled = m_isRemote || totalSize(files()) > physicalMemory();
}

std::string Source::title() const
{
    if (!m_name.starts_with("model") && !contains(m_name, "_model") && !contains(m_name, "-model-"))
        return m_name;
    std::error_code ignored;
    std::filesystem::path folder = std::filesystem::absolute(mainFile(), ignored).lexically_normal().parent_path();
    folder = folder.filename() == "onnx" ? folder.parent_path() : folder;
    const std::string repository = repositoryOf(mainFile());
    return fmt::format("{} ({})", printable(repository.empty() ? folder.filename().string() : repository), m_name);
}

bool Source::isLoadable() const
{
    return !converted() && !isOnHub(mainFile());
}

std::optional<uint64_t> Source::fetchedBytes() const
{
    if (!m_isRemote)
        return std::nullopt;
    uint64_t total = 0;
    for (const InputFilePtr& file : files())
        total += file->fetchedBytes().value_or(0);
    return total;
}

std::string Source::describeFetched() const
{
    const std::optional<uint64_t> fetched = fetchedBytes();
    const uint64_t total = totalSize(files());
    // Rows that were sampled come again with the whole.
    if (fetched >= total)
        return "Fetched all " + formatBytes(total);
    return fetched ? fmt::format("Fetched {} of {}", formatBytes(*fetched), formatBytes(total)) : "";
}

const Tensor* Source::find(const std::string& id) const
{
    const auto found = m_byId.find(id);
    return found == m_byId.end() ? nullptr : &tensors()[found->second];
}

Counterpart::Reader readerLike(Tensor tensor, const Tensor& original)
{
    tensor.extents = original.extents;
    tensor.storage.transposed = original.storage.transposed;
    return [tensor = std::move(tensor)](const Tile& tile, TileReader& reader, float* out) {
        reader.forEachPiece(tensor, tile,
                            [&](const Piece& piece) { out = std::copy_n(piece.values, piece.extents.weights(), out); });
    };
}

std::optional<Counterpart> Source::counterpartOf(const Tensor& original) const
{
    // llama-quantize drops outer dimensions of 1.
    const Tensor* tensor = find(original.id);
    if (!tensor || !std::ranges::equal(withoutLeadingOnes(tensor->shape), withoutLeadingOnes(original.shape)))
        return std::nullopt;
    return Counterpart{tensor->type, tensor->tier, tensor->bytes,
                       tensor->isDecodable() && tensor->experts == original.experts ? readerLike(*tensor, original)
                                                                                    : nullptr};
}

std::vector<std::string> Source::notes() const
{
    std::vector<std::string> notes = m_contents.notes;
    if (whyNotExportable())
        notes.push_back(
            fmt::format("This model can be inspected, and not exported or run. {}", whyNotExportable()->what()));
    if (isSynthetic())
        notes.emplace_back("This is a synthetic sample: its weights are generated, not trained.");
    if (const auto count = static_cast<size_t>(std::ranges::count_if(tensors(), &Tensor::isQuantised)))
        notes.push_back(fmt::format("The source is already quantised ({}), so errors are against its decoded values "
                                    "and not the original weights.",
                                    countOf(count, "tensor")));
    return notes;
}

void Source::addNotes(const std::vector<std::string>& notes)
{
    append(m_contents.notes, notes);
}

void Source::requireExportable() const
{
    if (const std::optional<Error>& why = whyNotExportable())
        throw Error(why->what(), why->remedy());
}

void Source::refuseExport(const Error& why)
{
    m_contents.whyNotConverted = why;
}

void Source::checkUnchanged() const
{
    for (const InputFilePtr& file : std::span(files()).first(m_weightFiles))
        file->checkUnchanged();
}

void Source::checkUnchanged(size_t tensor) const
{
    const auto* data = dynamic_cast<const InputFile*>(tensors()[tensor].storage.bytes.source.get());
    (data && !converted() ? *data : *files()[tensors()[tensor].file]).checkUnchanged();
}

std::string Source::faultOfTensor(size_t tensor, std::string_view cause) const
{
    return faultOf(files()[tensors()[tensor].file]->location(),
                   fmt::format("tensor {} {}", tensors()[tensor].id, cause));
}

void Source::failOnTensor(size_t tensor, std::string_view cause) const
{
    throw Error(faultOfTensor(tensor, cause));
}

} // namespace tierscope
