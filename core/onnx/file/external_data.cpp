#include "onnx/file/external_data.h"

#include "base/bytes.h"
#include "base/text.h"
#include "onnx/file/element_types.h"
#include "platform/model_stores.h"
#include "platform/native_file.h"

#include <fmt/format.h>

#include <charconv>

namespace tierscope::onnx {
namespace {

namespace fs = std::filesystem;

bool isInside(const fs::path& file, const fs::path& folder)
{
    return std::ranges::mismatch(folder, file).in1 == folder.end();
}

class DataFiles {
public:
    explicit DataFiles(const InputFile& model)
        : m_model(model)
    {
    }

    std::vector<InputFilePtr> files() const { return m_files; }

    Extent extentOf(const TensorProto& tensor)
    {
        const InputFilePtr file = open(tensor, valueOf(tensor, "location").value_or(""));
        const uint64_t offset = numberOf(tensor, "offset").value_or(0);
        const uint64_t size =
            numberOf(tensor, "length")
                .value_or(impliedSize(tensor).value_or(file->size() - std::min(offset, file->size())));
        const bool isShort = offset > file->size() || size > file->size() - offset;
        if (isShort && file->head(32).starts_with("version https://git-lfs"))
            failOn(file->location(),
                   "this is a Git LFS pointer and not the model's data, so fetch it with git lfs pull");
        if (isShort)
            failOn(file->location(),
                   fmt::format("the file is truncated: it ends after {} bytes, without all of tensor {}", file->size(),
                               tensor.name()));
        file->noteTensor(offset, size);
        return {file, offset, size};
    }

private:
    [[noreturn]] void fail(const TensorProto& tensor, std::string_view cause) const
    {
        failOn(m_model.location(), fmt::format("tensor {} {}", tensor.name(), cause));
    }

    static std::optional<std::string> valueOf(const TensorProto& tensor, std::string_view key)
    {
        for (const auto& entry : tensor.external_data()) {
            if (entry.key() == key)
                return entry.value();
        }
        return std::nullopt;
    }

    std::optional<uint64_t> numberOf(const TensorProto& tensor, std::string_view key) const
    {
        const auto text = valueOf(tensor, key);
        if (!text)
            return std::nullopt;
        uint64_t number = 0;
        const char* end = text->data() + text->size();
        if (const auto parsed = std::from_chars(text->data(), end, number);
            parsed.ec != std::errc() || parsed.ptr != end)
            fail(tensor, fmt::format("has \"{}\" for the {} of its external data", *text, key));
        return number;
    }

    InputFilePtr open(const TensorProto& tensor, const std::string& location)
    {
        if (const auto known = m_byLocation.find(location); known != m_byLocation.end())
            return known->second;
        const fs::path relative = canBePath(location) ? fs::path(location).lexically_normal() : "";
        const auto failAsOutside = [&] {
            fail(tensor, fmt::format("keeps its data at \"{}\", which is not a file in the model's folder", location));
        };
        if (relative.empty() || relative.has_root_path() || *relative.begin() == "..")
            failAsOutside();
        const fs::path& modelFile = m_model.location();
        const fs::path path = modelFile.parent_path() / relative;
        // In a Hugging Face cache the model and its data are both links into other folders.
        if (const fs::path target = realPathOf(path); !target.empty() && !isOnHub(path)
            && (storeHolding(path).empty() || storeHolding(target).empty())
            && !isInside(target, realPathOf(fs::absolute(modelFile).parent_path()))
            && !isInside(target, realPathOf(modelFile).parent_path()))
            failAsOutside();
        const auto same = std::ranges::find(m_files, path, &InputFile::location);
        const InputFilePtr file = same != m_files.end() ? *same : m_files.emplace_back(m_model.beside(relative));
        if (!file)
            fail(tensor, fmt::format("keeps its data in {}, which is missing", location));
        return m_byLocation[location] = file;
    }

    const InputFile& m_model;
    std::map<std::string, InputFilePtr> m_byLocation;
    std::vector<InputFilePtr> m_files;
};

void pointAtData(TensorProto& tensor, const FileLayout& file, uint64_t size)
{
    const auto add = [&](const char* key, const std::string& value) {
        auto& entry = *tensor.add_external_data();
        entry.set_key(key);
        entry.set_value(value);
    };
    add("location", file.path().filename().string());
    add("offset", std::to_string(file.size()));
    add("length", std::to_string(size));
    tensor.set_data_location(TensorProto::EXTERNAL);
}

} // namespace

std::vector<InputFilePtr> openExternalData(Skeleton& skeleton, const InputFile& model)
{
    DataFiles data(model);
    const auto attachData = [&](TensorProto& tensor) {
        if (tensor.data_location() != TensorProto::EXTERNAL)
            return;
        const Extent extent = data.extentOf(tensor);
        tensor.clear_external_data();
        tensor.clear_data_location();
        tensor.clear_raw_data();
        skeleton.attach(tensor, {extent});
    };
    for (size_t root = 0; root < skeleton.rootCount(); ++root)
        forEachTensorProto(skeleton.root(root), attachData);
    return data.files();
}

fs::path chunkPath(const fs::path& graph, size_t chunk)
{
    return graph.string() + (chunk == 0 ? "_data" : fmt::format("_data_{}", chunk));
}

std::vector<FileLayout> layOutFiles(Skeleton& skeleton, const fs::path& path, uint64_t splitBytes)
{
    // Whole pages, so that a runtime can map the data.
    constexpr uint64_t alignment = 4096;
    const uint64_t limit = splitBytes == 0 ? kLargestFile : std::min(splitBytes, kLargestFile);
    skeleton.closeFunctions();
    std::vector<FileLayout> files{skeleton.layOut(path)};
    if (files.front().size() <= limit)
        return files;
    forEachTensorProto(skeleton.model, [&](TensorProto& tensor) {
        const Payload* payload = skeleton.payloadOf(tensor);
        const uint64_t size = payload ? sizeOf(payload->data) : 0;
        if (size < Skeleton::kLeastPayloadBytes)
            return;
        if (files.size() == 1 || roundUp(files.back().size(), alignment) + size > limit)
            files.emplace_back(chunkPath(path, files.size() - 1));
        files.back().padTo(alignment);
        pointAtData(tensor, files.back(), size);
        files.back().append(payload->data);
        Skeleton::detach(tensor);
    });
    files.front() = skeleton.layOut(path);
    return files;
}

} // namespace tierscope::onnx
