#include "model/layout_writer.h"

#include "platform/output_file.h"

namespace tierscope {

void writeLayout(const FileLayout& layout)
{
    constexpr uint64_t bytesAtOnce = uint64_t{1} << 22;
    OutputFile file(layout.path(), layout.size());
    std::vector<uint8_t> bytes;
    uint64_t offset = 0;
    for (const Segment& segment : layout.segments()) {
        if (const auto* literal = std::get_if<std::string>(&segment))
            file.write(offset, literal->data(), literal->size());
        const auto* extent = std::get_if<Extent>(&segment);
        for (uint64_t done = 0; extent && done < extent->size; done += bytes.size()) {
            bytes.resize(std::min(bytesAtOnce, extent->size - done));
            extent->read(done, bytes.size(), bytes.data());
            file.write(offset + done, bytes.data(), bytes.size());
        }
        offset += sizeOf(segment);
    }
    file.commit();
}

void writeCopy(const InputFilePtr& file, const std::filesystem::path& path)
{
    FileLayout layout(path);
    layout.append(Extent{file, 0, file->size()});
    writeLayout(layout);
}

} // namespace tierscope
