#include "model/importance.h"

#include "base/hash.h"
#include "base/text.h"
#include "storage/store.h"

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

float medianSquareOf(std::span<const float> row)
{
    std::vector<float> squares(row.begin(), row.end());
    const auto middle = squares.begin() + std::ssize(squares) / 2;
    std::ranges::nth_element(squares, middle);
    return *middle;
}

} // namespace

bool Importance::isTransient() const
{
    return file()->localPath().empty() || store::holds(file()->location());
}

uint64_t Importance::fingerprint() const
{
    uint64_t hash = isCalibration() ? 1 : 0;
    for (const Columns& columns : m_tensors)
        hash = hashBytes(&columns.fingerprint, sizeof columns.fingerprint, hash);
    for (const auto& [key, range] : ranges())
        hash = hashBytes(&range, sizeof range, hashText(key, hash));
    return hash;
}

Importance::Importance(ImportanceFile source, const std::vector<Tensor>& tensors, Rounding rounding)
    : m_source(std::move(source))
    , m_calibration(rounding == Rounding::Feedback ? std::make_unique<Calibration>(m_source, tensors.size()) : nullptr)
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
        if (!tensor.isAdjustable() || tensor.isInProjector)
            continue;
        auto found = m_source.entries.extract(m_source.entries.contains(tensor.id) ? tensor.id : tensor.name);
        if (!found) {
            // A table that is only looked up has no input to calibrate.
            if (!m_calibration || (tensor.role != Role::Embedding && tensor.role != Role::Positions))
                missing.push_back(tensor.id);
            continue;
        }
        if (m_calibration)
            m_calibration->bind(index, tensor, found.mapped());
        std::vector<float>& values = found.mapped().values;
        const size_t statedColumns = found.mapped().columns;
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
            const uint64_t fingerprint = hashBytes(values.data(), values.size() * sizeof(float),
                                                   m_calibration ? m_calibration->fingerprint(index) : 0);
            const float usual = medianSquareOf({values.data(), columns});
            m_tensors[index] = {std::move(values), columns, fingerprint, usual};
            if (tensor.experts > 1 && found.mapped().counts.size() == tensor.experts)
                m_tensors[index].counts = found.mapped().counts;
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
    constexpr std::string_view plainly = "those tensors are rounded plainly";
    report(zero, "only zeros", m_calibration ? plainly : "it is not used there");
    report(missing, "no entry", m_calibration ? plainly : "every column counts alike there");
    report(unseen, "experts with no data",
           m_calibration ? "they go by the other experts' inputs" : "their columns count alike");
    report(partlyZero, "some zeros",
           m_calibration ? "those inputs were dead, and count as small ones" : "errors in those columns hardly count");
    if (std::ranges::all_of(m_tensors, [](const Columns& entry) { return entry.values.empty(); })
        && (!m_calibration || zero.empty()))
        failOn(file()->location(),
               fmt::format("this {} fits no tensor of the model{}", noun(),
                           problems.empty() ? "" : ": it has " + problems.front()));
    if (m_calibration)
        noteWeakFeedback(tensors);
    m_source.entries.clear();
}

void Importance::noteWeakFeedback(const std::vector<Tensor>& tensors)
{
    std::vector<std::string> plain;
    std::vector<std::string> thin;
    std::vector<std::string> narrow;
    for (size_t index = 0; index < tensors.size(); ++index) {
        if (covers(index) && !hasFeedback(index))
            plain.push_back(tensors[index].id);
        else if (m_calibration->isThin(index))
            thin.push_back(tensors[index].id);
        else if (m_calibration->isNarrow(index))
            narrow.push_back(tensors[index].id);
    }
    if (m_source.inputs.empty())
        m_notes.push_back(
            fmt::format("{} is only an importance matrix, so every tensor is rounded plainly.", file()->name()));
    else if (!plain.empty())
        m_notes.push_back(fmt::format("{} has no directions for {}; those tensors are rounded plainly.", file()->name(),
                                      listOf(plain)));
    if (!thin.empty())
        m_notes.push_back(fmt::format("The calibration saw too few tokens for {}, so feedback is held back there; more "
                                      "data gives a better model.",
                                      listOf(thin)));
    if (!narrow.empty())
        m_notes.push_back(
            fmt::format("The inputs of {} hardly varied in the calibration; more varied data gives a better model.",
                        listOf(narrow)));
}

std::shared_ptr<const Feedback> Importance::feedback(size_t tensor, size_t expert) const
{
    return hasFeedback(tensor) ? m_calibration->feedback(tensor, expert, m_tensors[tensor].values) : nullptr;
}

std::span<const float> Importance::row(size_t tensor, size_t expert) const
{
    const Columns& entry = m_tensors[tensor];
    if (entry.values.empty())
        return {};
    return {&entry.values[expert * entry.columns % entry.values.size()], entry.columns};
}

} // namespace tierscope
