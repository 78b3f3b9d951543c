#pragma once

#include "document/tensor_detail.h"

namespace tierscope::ui {

struct Fact {
    QString name;
    QString value;
    QString explanation;
};

/// The statistics of a tensor, and those particular to its tier.
std::vector<Fact> factsOf(const Detail& detail, const Tier* tier);

/// A sentence or two on what in the weights makes the error what it is.
QString insightInto(const Detail& detail);

} // namespace tierscope::ui
