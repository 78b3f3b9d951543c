#include "model/layout.h"

#include "base/bytes.h"

namespace tierscope {

uint64_t sizeOf(const Segment& segment)
{
    return std::visit(
        []<typename Kind>(const Kind& part) -> uint64_t {
            if constexpr (std::is_same_v<Kind, std::string>)
                return part.size();
            else
                return part.size;
        },
        segment);
}

void FileLayout::append(Segment segment)
{
    const uint64_t size = sizeOf(segment);
    if (size == 0)
        return;
    m_size += size;
    auto* earlier = m_segments.empty() ? nullptr : std::get_if<std::string>(&m_segments.back());
    if (const auto* literal = std::get_if<std::string>(&segment); literal && earlier)
        *earlier += *literal;
    else
        m_segments.push_back(std::move(segment));
}

void FileLayout::padTo(uint64_t alignment)
{
    append(Padding{roundUp(m_size, alignment) - m_size});
}

} // namespace tierscope
