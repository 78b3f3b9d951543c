#pragma once

#include "matrix/figure.h"

namespace tierscope::ui {

enum class Grouping : uint8_t { Layer, Role, Flat };
/// The settings store these as numbers.
enum class Colouring : uint8_t { WithinTier, AcrossTiers, None, Damage, Worth };

struct Filter {
    enum class Mode : uint8_t {
        /// Any part of the name, label or role. With * or ? it is a glob over the whole name or label.
        Text,
        Regex
    };

    QString pattern;
    Mode mode = Mode::Text;
    std::optional<Role> role;
    /// Norms, biases and other tensors that take no quantised tier.
    bool showsFixed = false;

    bool operator==(const Filter&) const = default;

    /// What is wrong with the pattern, or nothing.
    QString problem() const;
    /// The tensors that pass, in reading order.
    std::vector<size_t> apply(const Document& document) const;
};

struct MatrixSettings {
    Grouping grouping = Grouping::Layer;
    Figure figure = Figure::Mse;
    Colouring colouring = Colouring::AcrossTiers;
    Filter filter;
    /// Those that the keys 1 to 9 give. The matrix adds the plan's tiers to them.
    Tiers columns;

    /// Null for any other key.
    const Tier* tierOfKey(int key) const
    {
        return key >= Qt::Key_1 && key <= Qt::Key_9 && key - Qt::Key_1 < std::ssize(columns)
            ? columns[static_cast<size_t>(key - Qt::Key_1)]
            : nullptr;
    }
    /// Its digit, or nothing.
    QString keyOf(const Tier* tier) const
    {
        const auto place = std::ranges::find(columns, tier) - columns.begin();
        return place < std::min<ptrdiff_t>(std::ssize(columns), 9) ? QString::number(place + 1) : QString();
    }
};

} // namespace tierscope::ui
