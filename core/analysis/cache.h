#pragma once

#include "analysis/measurement.h"
#include "model/model.h"

namespace tierscope {

/// What is known about one tensor.
struct Findings {
    std::optional<Statistics> statistics;
    /// By a hash of the codec and of the importance that steered it.
    std::map<uint64_t, Measurement> measurements;
};

/// Keeps findings between runs, a file per model. A file that is stale, damaged or unwritable is as good as none.
class Cache {
public:
    static constexpr uint64_t kDefaultCapacity = 256'000'000;

    explicit Cache(std::filesystem::path folder, uint64_t capacity = kDefaultCapacity);
    static Cache forThisUser();
    /// One that only fits fill, so that a fit does not depend on which cells were made exact before it.
    Cache forFits() const { return Cache(m_folder / "fits", m_capacity); }

    /// One entry for each tensor.
    std::vector<Findings> load(const Model& model) const;
    /// Then deletes the files used longest ago until the rest fit the capacity.
    void save(const Model& model, const std::vector<Findings>& findings) const;

private:
    std::filesystem::path pathFor(const std::string& identity) const;

    std::filesystem::path m_folder;
    uint64_t m_capacity;
};

} // namespace tierscope
