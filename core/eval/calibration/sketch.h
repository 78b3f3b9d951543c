#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tierscope {

/// Keeps, in one pass over the rows x of a layer's input, the sums of their squares and Y = Σ x (xᵀΩ). Ω folds the
/// columns into a few buckets with random signs, each divided by its rough size. Then Y (ΩᵀY)⁻¹ Yᵀ is the part of
/// Σ x xᵀ that the buckets can predict (Nyström's approximation). Nothing depends on how the work is shared out.
class Sketch {
public:
    using Rows = std::span<const float* const>;
    /// A thread's share of add().
    static constexpr size_t kBandColumns = 192;

    /// With no directions it keeps only the squares.
    Sketch(size_t columns, size_t directions);

    size_t columns() const { return m_squares.size(); }
    size_t directions() const { return m_directions; }
    double tokens() const { return m_tokens; }
    const std::vector<double>& squares() const { return m_squares; }
    /// For each of kInputBlocks, each column's sum of squared errors when rows are rounded to 8 bits in such blocks.
    /// Empty without directions.
    const std::vector<float>& roundingErrors() const { return m_roundingErrors; }

    /// Counts the rows, and returns xᵀΩ for each. add() must follow for every band.
    std::vector<float> fold(Rows rows);
    void add(Rows rows, const std::vector<float>& folded, size_t band);

    /// F, with a row of directions() for each column, where F Fᵀ is the leading part of the columns' correlations.
    std::vector<float> factors() const;

    /// Calls visit(bytes, count) for all its state.
    template <typename Visit>
    void visitState(Visit visit)
    {
        visit(&m_tokens, sizeof m_tokens);
        visit(m_squares.data(), m_squares.size() * sizeof(double));
        visit(m_roundingErrors.data(), m_roundingErrors.size() * sizeof(float));
        visit(m_weights.data(), m_weights.size() * sizeof(float));
        visit(m_products.data(), m_products.size() * sizeof(float));
    }

private:
    void chooseWeights(Rows rows);

    size_t m_directions;
    double m_tokens = 0;
    std::vector<double> m_squares;
    std::vector<float> m_roundingErrors;
    /// Ω's one entry for each column.
    std::vector<float> m_weights;
    /// Y
    std::vector<float> m_products;
};

} // namespace tierscope
