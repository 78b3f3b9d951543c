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
    /// How its weights were rounded, as a clause, and how well: 2 with feedback, 1 by an importance matrix, or 0.
    std::string rounding;
    int roundingRank = 0;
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
    /// If not, it is in the folder from an earlier request.
    bool wasAskedFor = true;
};

struct Ladder {
    static constexpr const char* kReadmeName = "README.md";
    static constexpr const char* kCurveName = "ladder.svg";
    static constexpr const char* kTypesName = "ladder-types.svg";

    std::filesystem::path folder;
    std::string model;

    /// From the smallest up.
    std::vector<Rung> rungs;
    std::vector<std::string> notes;
    /// Why the files lack error feedback or scores.
    std::optional<Error> whyNotRun;

    bool hasCurve() const;
    std::string asReadme() const;
    /// Damage against size, as SVG.
    std::string asCurve() const;
    std::string asText() const;
    std::string asJson() const;
};

} // namespace tierscope
