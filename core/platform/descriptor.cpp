#include "platform/descriptor.h"

#include <cerrno>
#include <unistd.h>

namespace tierscope {

Descriptor::~Descriptor()
{
    // A caller may yet read why an earlier call failed.
    const int earlier = errno;
    close();
    errno = earlier;
}

int Descriptor::close()
{
    return m_number < 0 || ::close(std::exchange(m_number, -1)) == 0 ? 0 : errno;
}

} // namespace tierscope
