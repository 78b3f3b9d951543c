#pragma once

#include <utility>

namespace tierscope {

/// While one lives, this thread reads scattered rows, so a remote file fetches what is asked for and no more.
class SampledReads {
public:
    explicit SampledReads(bool areSampled = true)
        : m_outer(std::exchange(flag(), areSampled))
    {
    }
    ~SampledReads() { flag() = m_outer; }
    SampledReads(const SampledReads&) = delete;
    SampledReads& operator=(const SampledReads&) = delete;

    static bool areOn() { return flag(); }

private:
    static bool& flag()
    {
        thread_local bool isOn = false;
        return isOn;
    }

    bool m_outer;
};

} // namespace tierscope
