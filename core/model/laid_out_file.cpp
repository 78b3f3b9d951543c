#include "model/laid_out_file.h"

namespace tierscope {
namespace {

class LaidOutFile final : public InputFile {
public:
    explicit LaidOutFile(FileLayout layout)
        : InputFile(layout.path())
        , m_layout(std::move(layout))
    {
        for (const Segment& segment : m_layout.segments())
            m_starts.push_back(m_starts.back() + sizeOf(segment));
    }

    uint64_t size() const override { return m_layout.size(); }
    const std::string& identity() const override { return m_identity; }
    void checkUnchanged() const override { }
    bool isAt(const std::filesystem::path& /*path*/) const override { return false; }
    InputFilePtr beside(const std::filesystem::path& /*name*/) const override { return nullptr; }

private:
    void fetch(uint64_t offset, size_t count, void* out, Access access) const override
    {
        for (auto* next = static_cast<char*>(out); count > 0;) {
            const auto index = static_cast<size_t>(std::ranges::upper_bound(m_starts, offset) - m_starts.begin()) - 1;
            const Segment& segment = m_layout.segments().at(index);
            const size_t bytes = std::min<uint64_t>(count, m_starts[index + 1] - offset);
            if (const auto* literal = std::get_if<std::string>(&segment))
                literal->copy(next, bytes, offset - m_starts[index]);
            else if (const auto* extent = std::get_if<Extent>(&segment))
                extent->read(offset - m_starts[index], bytes, next, access);
            else
                std::fill_n(next, bytes, 0);
            offset += bytes;
            next += bytes;
            count -= bytes;
        }
    }

    FileLayout m_layout;
    std::string m_identity;
    /// Of each segment, and then the end.
    std::vector<uint64_t> m_starts{0};
};

} // namespace

InputFilePtr laidOutFile(FileLayout layout)
{
    return std::make_shared<LaidOutFile>(std::move(layout));
}

} // namespace tierscope
