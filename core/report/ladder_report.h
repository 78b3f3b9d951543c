#pragma once

#include "planning/preview.h"
#include "report/text_table.h"

#include <cmath>

namespace tierscope {

/// One size of a ladder, once it is written.
struct Rung {
    /// A preset's name, or the size that was asked for.
    std::string name;
    /// Within the ladder's folder. The file to load comes first.
    std::vector<FileSize> files;
    uint64_t bytes = 0;
    double bitsPerWeight = 0;
    /// For someone who is in that folder.
    std::string loadLine;
    /// From here on, empty or NaN for one that was not scored.
    double damage = NAN;
    std::string metric;
    std::string workload;
    TextRow headings;
    TextRow figures;
    /// Its result in eval's JSON, as text.
    std::string scores;
    /// An earlier run had finished it.
    bool wasKept = false;
};

struct Ladder {
    static constexpr const char* kReadmeName = "README.md";
    static constexpr const char* kCurveName = "ladder.svg";

    std::filesystem::path folder;
    std::string model;
    /// How the weights were rounded, as a clause.
    std::string rounding;
    /// From the smallest up.
    std::vector<Rung> rungs;
    std::vector<std::string> notes;

    bool hasCurve() const;
    std::string asReadme() const;
    /// Damage against size, as SVG.
    std::string asCurve() const;
    std::string asText() const;
    std::string asJson() const;
};

} // namespace tierscope
