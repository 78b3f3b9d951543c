#pragma once

#include "planning/preview.h"

namespace tierscope {

struct CardPicture {
    std::string caption;
    /// Relative to the card.
    std::string fileName;
};

/// A plan in Markdown, to paste into a model card.
std::string modelCardOf(const Model& model, const Plan& plan, double relativeError,
                        const std::vector<CardPicture>& pictures);

} // namespace tierscope
