#include "report/svg_plots.h"

#include "base/text.h"
#include "report/text_table.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

namespace tierscope {

namespace {

constexpr double kSvgWidth = 960;
/// Generous for a sans-serif font of 12 pixels, since the reader's is not known.
constexpr double kLetterWidth = 7;

double textWidth(std::string_view text)
{
    return kLetterWidth * static_cast<double>(text.size());
}

std::string svgText(double x, double y, const char* anchor, std::string_view text, std::string_view attributes = {})
{
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)"
                       "\n",
                       x, y, anchor, attributes, htmlLiteral(text));
}

std::string svgFile(double height, const std::string& body)
{
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1:.0f}" font-family="sans-serif" font-size="12" fill="#3d4757">)"
        "\n"
        R"(<rect width="{0}" height="{1:.0f}" fill="#fff"/>)"
        "\n{2}</svg>\n",
        kSvgWidth, height, body);
}

/// Draws from `top` down, and moves that past the map.
std::string mapAsSvg(const std::vector<Tensor>& tensors, const LayerGrid& grid, const SvgMap& map, double& top)
{
    constexpr double rowHeight = 20;
    double left = 0;
    for (const std::string& row : grid.rows)
        left = std::clamp(textWidth(row) + 8, left, 260.0);
    const double unit = std::min((kSvgWidth - left - 4) / std::max(grid.width, 1.0), 96.0);
    std::string svg = svgText(0, top + 14, "start", map.title, R"( font-weight="bold" font-size="14")");
    top += grid.stacks.empty() ? 36 : 52;
    for (const LayerGrid::Span& stack : grid.stacks) {
        const auto room = static_cast<size_t>(stack.width * unit / kLetterWidth);
        const std::string shorter = stack.label.substr(stack.label.rfind('.') + 1);
        svg += svgText(left + stack.left * unit, top - 20, "start",
                       stack.label.size() < room   ? stack.label
                           : shorter.size() < room ? shorter
                                                   : "");
    }
    for (double free = 0; const LayerGrid::Span& layer : grid.layers) {
        if (const double centre = left + (layer.left + layer.width / 2) * unit;
            centre - textWidth(layer.label) / 2 >= free) {
            svg += svgText(centre, top - 4, "middle", layer.label);
            free = centre + textWidth(layer.label) / 2 + 4;
        }
    }
    for (size_t row = 0; row < grid.rows.size(); ++row)
        svg += svgText(left - 6, top + rowHeight * static_cast<double>(row) + 14, "end", grid.rows[row]);
    for (const LayerGrid::Cell& place : grid.cells) {
        const auto& [colour, text] = map.cells[place.tensor];
        const double x = left + place.left * unit;
        const double y = top + rowHeight * static_cast<double>(place.row);
        const double width = place.width * unit - (unit > 5 ? 1.5 : 0);
        svg += fmt::format(R"(<rect x="{:.1f}" y="{:.0f}" width="{:.1f}" height="{}" {}><title>{}: {}</title></rect>)"
                           "\n",
                           x, y, width, rowHeight - 1.5,
                           colour ? fmt::format(R"(fill="#{:06x}")", *colour) : R"(fill="#fff" stroke="#e3e6ea")",
                           htmlLiteral(tensors[place.tensor].label), htmlLiteral(text));
        if (const std::string shown = place.caption.empty() ? text : place.caption + "  " + text;
            0.85 * textWidth(shown) < width)
            svg += svgText(x + width / 2, y + 13, "middle", shown,
                           fmt::format(R"( font-size="10" pointer-events="none" fill="{}")",
                                       isLight(colour.value_or(0xFFFFFF)) ? "#111827" : "#fff"));
    }
    top += rowHeight * static_cast<double>(grid.rows.size()) + 8;
    for (double x = left; const auto& [colour, text] : map.legend) {
        if (x + 18 + textWidth(text) > kSvgWidth) {
            x = left;
            top += rowHeight;
        }
        svg +=
            fmt::format(R"(<rect x="{:.0f}" y="{:.0f}" width="12" height="12" rx="2" fill="#{:06x}"/>)", x, top, colour)
            + svgText(x + 16, top + 10, "start", text);
        x += 32 + textWidth(text);
    }
    top += 30;
    return svg;
}

struct LabelBox {
    double left;
    double top;
    double width;

    bool overlaps(const LabelBox& other) const
    {
        return left < other.left + other.width && other.left < left + width && std::abs(top - other.top) < 13;
    }
};

/// On the first side of the point that is free, or not at all.
std::string labelBeside(double x, double y, const SvgPoint& mark, std::vector<LabelBox>& taken)
{
    const double width = 1.1 * textWidth(mark.label);
    for (const LabelBox& box : {LabelBox{x + 7, y - 19, width},
                                {x + 9, y - 6, width},
                                {x - width - 7, y + 7, width},
                                {x - width - 9, y - 6, width},
                                {x - width / 2, y + 9, width},
                                {x - width / 2, y - 22, width}}) {
        if (box.left < 64 || box.left + width > kSvgWidth
            || std::ranges::any_of(taken, [&](const LabelBox& other) { return box.overlaps(other); }))
            continue;
        taken.push_back(box);
        const bool isLeft = box.left + width < x;
        return svgText(isLeft ? box.left + width : box.left, box.top + 10, isLeft ? "end" : "start", mark.label,
                       mark.isEmphasised ? R"( font-weight="bold")" : "");
    }
    return {};
}

} // namespace

SvgMap SvgMap::ofValues(std::string title, const LayerGrid& grid, const std::vector<double>& values,
                        std::string (*spell)(double))
{
    std::vector<double> layered;
    layered.reserve(grid.cells.size());
    for (const LayerGrid::Cell& cell : grid.cells)
        layered.push_back(cell.caption.empty() ? values[cell.tensor] : NAN);
    const HeatScale scale = HeatScale::of(layered);
    SvgMap map{std::move(title)};
    for (const double value : values)
        map.cells.push_back(std::isnan(value) ? Cell{std::nullopt, "–"}
                                              : Cell{rampAt(scale.positionOf(value)), spell(value)});
    for (int step = 0; step <= 4 && scale.high > scale.low; ++step)
        map.legend.emplace_back(rampAt(step / 4.0), spell(scale.valueAt(step / 4.0)));
    return map;
}

SvgMap SvgMap::ofTypes(std::string title, const LayerGrid& grid,
                       const std::vector<std::pair<const Tier*, std::string>>& types)
{
    SvgMap map{std::move(title)};
    map.cells.reserve(types.size());
    for (const auto& [tier, name] : types)
        map.cells.push_back({rgbOf(tier), name});
    std::map<std::pair<double, std::string>, Rgb> used;
    for (const LayerGrid::Cell& cell : grid.cells) {
        const auto& [tier, name] = types[cell.tensor];
        used[{tier ? -tier->nominalBits() : 0, name}] = rgbOf(tier);
    }
    for (const auto& [key, colour] : used)
        map.legend.emplace_back(colour, key.second);
    return map;
}

std::string mapsAsSvg(const std::vector<Tensor>& tensors, const LayerGrid& grid, const std::vector<SvgMap>& maps)
{
    std::string body;
    double top = 4;
    for (const SvgMap& map : maps)
        body += mapAsSvg(tensors, grid, map, top);
    return svgFile(top, body);
}

std::string curveAsSvg(const std::vector<SvgPoint>& line, const std::vector<SvgPoint>& marks, std::string_view caption)
{
    constexpr double left = 64;
    constexpr double right = kSvgWidth - 10;
    constexpr double top = 24;
    constexpr double bottom = 330;
    const auto [smallest, largest] = std::ranges::minmax_element(marks, {}, &SvgPoint::bytes);
    std::vector<SvgPoint> shown;
    std::ranges::copy_if(line, std::back_inserter(shown),
                         [from = smallest->bytes, to = largest->bytes](const SvgPoint& point) {
                             return point.bytes >= from && point.bytes <= to;
                         });
    std::vector<SvgPoint> all = marks;
    all.insert(all.end(), shown.begin(), shown.end());
    const auto [least, most] = std::ranges::minmax_element(all, {}, &SvgPoint::damage);
    const double lowest = std::floor(std::log10(least->damage));
    const double highest = std::floor(std::log10(most->damage)) + 1;
    const auto first = static_cast<double>(smallest->bytes);
    const double span = std::max(static_cast<double>(largest->bytes) - first, 1.0);
    const auto xOf = [&](uint64_t bytes) {
        return std::lerp(left + 40, right - 70, (static_cast<double>(bytes) - first) / span);
    };
    const auto yOf = [&](double damage) {
        return std::lerp(bottom, top, (std::log10(damage) - lowest) / (highest - lowest));
    };

    std::string svg;
    const int decades = static_cast<int>(highest - lowest);
    for (int above = 0; above <= decades; above += 1 + decades / 12) {
        const double decade = lowest + above;
        const double y = yOf(std::pow(10.0, decade));
        svg += fmt::format(R"(<path d="M{} {:.0f}H{}" stroke="#e3e6ea"/>)", left, y, right)
            + svgText(left - 8, y + 4, "end", fmt::format("{:g}", std::pow(10.0, decade)));
    }
    for (int step = 0; step <= 4; ++step) {
        const auto bytes = static_cast<uint64_t>(first + span * step / 4);
        svg += svgText(xOf(bytes), bottom + 18, "middle", formatBytes(bytes));
    }
    std::string points;
    std::vector<LabelBox> taken;
    for (const SvgPoint& point : shown) {
        points += fmt::format("{:.1f},{:.1f} ", xOf(point.bytes), yOf(point.damage));
        taken.push_back({xOf(point.bytes) - 1, yOf(point.damage) - 6, 2});
    }
    svg += fmt::format(R"(<polyline points="{}" fill="none" stroke="#2563eb" stroke-width="2"/>)"
                       "\n",
                       points);
    for (size_t place = marks.size(); place-- > 0;) {
        const SvgPoint* mark = &marks[place];
        taken.push_back({xOf(mark->bytes) - 5, yOf(mark->damage) - 6, 10});
        svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" {}><title>{}: {}, {}</title></circle>)"
                           "\n",
                           xOf(mark->bytes), yOf(mark->damage),
                           mark->isEmphasised ? R"(r="5" fill="#1b2433")" : R"(r="3.5" fill="#fff" stroke="#5b6575")",
                           htmlLiteral(mark->label), formatBytes(mark->bytes), formatFigure(mark->damage));
    }
    for (const SvgPoint& mark : marks)
        svg += labelBeside(xOf(mark.bytes), yOf(mark.damage), mark, taken);
    return svgFile(bottom + 48, svg + svgText((left + right) / 2, bottom + 40, "middle", caption));
}

} // namespace tierscope
