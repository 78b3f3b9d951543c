#include "model/importance.h"

#include "base/hash.h"
#include "base/text.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

namespace tierscope {
namespace {

/// Gives each expert that calibration never reached a flat row, as large as the other experts' mean.
size_t fillUnseenExperts(std::vector<float>& values, size_t columns)
{
    std::vector<std::span<float>> unseen;
    for (size_t start = 0; start < values.size(); start += columns) {
        const std::span<float> row(&values[start], columns);
        if (*std::ranges::max_element(row) == 0)
            unseen.push_back(row);
    }
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    for (const std::span<float> row : unseen)
        std::ranges::fill(row, static_cast<float>(sum / static_cast<double>(values.size() - unseen.size() * columns)));
    return unseen.size();
}

} // namespace

Importance::Importance(ImportanceFile source, const std::vector<Tensor>& tensors)
    : m_source(std::move(source))
    , m_entryCount(m_source.entries.size())
    , m_tensors(tensors.size())
{
    std::vector<std::string> missing;
    std::vector<std::string> wrongWidth;
    std::vector<std::string> invalid;
    std::vector<std::string> zero;
    std::vector<std::string> unseen;
    std::vector<std::string> partlyZero;
    for (size_t index = 0; index < tensors.size(); ++index) {
        const Tensor& tensor = tensors[index];
        if (!tensor.isAdjustable())
            continue;
        auto found = m_source.entries.extract(tensor.name);
        if (!found) {
            missing.push_back(tensor.id);
            continue;
        }
        auto& [values, statedColumns] = found.mapped();
        const size_t columns = tensor.extents.columns;
        const bool fits = values.size() == columns || values.size() == columns * tensor.experts;
        if (!fits || (statedColumns != 0 && statedColumns != columns)) {
            wrongWidth.push_back(
                fmt::format("{} ({} values, not {})", tensor.id, values.size(), columns * tensor.experts));
        } else if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value) && value >= 0; })) {
            invalid.push_back(tensor.id);
        } else if (*std::ranges::max_element(values) == 0) {
            zero.push_back(tensor.id);
        } else {
            if (const size_t experts = fillUnseenExperts(values, columns))
                unseen.push_back(fmt::format("{} ({})", tensor.id, countOf(experts, "expert")));
            if (const auto zeros = static_cast<size_t>(std::ranges::count(values, 0.0F)))
                partlyZero.push_back(fmt::format("{} ({})", tensor.id, countOf(zeros, "column")));
            const uint64_t fingerprint = hashBytes(values.data(), values.size() * sizeof(float));
            m_tensors[index] = {std::move(values), columns, fingerprint};
        }
    }

    std::vector<std::string> problems;
    const auto report = [&](const std::vector<std::string>& names, std::string_view what, std::string_view outcome) {
        if (names.empty())
            return;
        problems.push_back(fmt::format("{} for {}", what, listOf(names)));
        m_notes.push_back(fmt::format("{} has {}; {}.", file()->name(), problems.back(), outcome));
    };
    report(wrongWidth, "the wrong width", "it is not used there");
    report(invalid, "negative, NaN or infinite values", "it is not used there");
    report(zero, "only zeros", "it is not used there");
    report(missing, "no entry", "every column counts alike there");
    report(unseen, "experts with no data", "their columns count alike");
    report(partlyZero, "some zeros", "errors in those columns hardly count");
    if (std::ranges::all_of(m_tensors, [](const Columns& entry) { return entry.values.empty(); }))
        failOn(file()->location(),
               "this importance matrix fits no tensor of the model"
                   + (problems.empty() ? "" : ": it has " + problems.front()));
    m_source.entries.clear();
}

std::span<const float> Importance::row(size_t tensor, size_t expert) const
{
    const Columns& entry = m_tensors[tensor];
    if (entry.values.empty())
        return {};
    return {&entry.values[expert * entry.columns % entry.values.size()], entry.columns};
}

} // namespace tierscope
