#include "eval/workload/media_files.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "eval/workload/data_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

namespace tierscope {
namespace {

namespace fs = std::filesystem;

/// Spares for those that turn out not to be pictures or sounds.
constexpr size_t kFilesToASample = 8;
constexpr size_t kLeastHeldOut = 4;
constexpr size_t kLongestSide = 8192;

[[noreturn]] void failOnTyped(std::string_view what, std::string_view examples, std::string_view text)
{
    throw UsageError(fmt::format(R"(The {} must be like {}, not "{}".)", what, examples, printable(text)));
}

std::vector<size_t> parseSides(std::string_view text)
{
    static const RE2 pattern(R"((?i)\s*(\d{1,5})\s*(?:[x×*,]\s*(\d{1,5}))?\s*(?:px)?\s*)");
    size_t width = 0;
    std::string second;
    const bool matches = RE2::FullMatch(std::string(text), pattern, &width, &second);
    const size_t height = second.empty() ? width : std::stoul(second);
    if (!matches || std::min(width, height) == 0 || std::max(width, height) > kLongestSide)
        failOnTyped("picture size", "224 or, with the width first, 320x240", text);
    return {width, height};
}

/// Beside semicolons, or alone, a comma is a decimal one.
std::vector<double> parseChannels(std::string_view typed, std::string_view what, double least)
{
    static const RE2 decimalCommas(R"(^[^.]*;[^.]*$|^\s*\d+,\d+(\s+\d+,\d+)*\s*$)");
    static const RE2 number(R"([\s,;(\[]*([-+]?[\d.]+(?:[eE][-+]?\d+)?)[\s)\]]*)");
    std::string text(typed);
    if (RE2::PartialMatch(text, decimalCommas))
        std::ranges::replace(text, ',', '.');
    std::vector<double> values;
    re2::StringPiece rest(text);
    for (double value = 0; RE2::Consume(&rest, number, &value);)
        values.push_back(value);
    const auto isInRange = [&](double value) { return value >= least && value <= 1; };
    if (!rest.empty() || (values.size() != 1 && values.size() != 3) || !std::ranges::all_of(values, isInRange))
        failOnTyped(what, "0.5 or 0.485,0.456,0.406, for pixels from 0 to 1", typed);
    return values;
}

size_t parseRate(std::string_view typed)
{
    static const RE2 pattern(R"((?i)\s*([\d.]+)\s*(k?)(?:hz)?\s*)");
    static const RE2 thousands(R"((\d)[, ](\d{3})\s*(?i:hz)?\s*$)");
    std::string text(typed);
    RE2::Replace(&text, thousands, R"(\1\2)");
    std::ranges::replace(text, ',', '.');
    double rate = 0;
    std::string kilo;
    const bool matches = RE2::FullMatch(text, pattern, &rate, &kilo);
    rate *= kilo.empty() ? 1 : 1000;
    if (!matches || rate < 1000 || rate > 384'000)
        failOnTyped("sample rate", "16000 or 44.1kHz", typed);
    return static_cast<size_t>(std::lround(rate));
}

} // namespace

void listMediaFiles(Workload& workload, size_t calibrated, bool isHeldOut)
{
    std::vector<std::pair<uint64_t, fs::path>> files;
    for (const fs::path& file : dataFilesIn(workload.path)) {
        fs::path within = file.lexically_relative(workload.path);
        files.emplace_back(hashText(within.generic_string()), std::move(within));
    }
    if (files.empty())
        failOn(workload.path, "this folder holds no files");
    std::ranges::sort(files);
    const size_t found = files.size();
    const size_t part = calibrationPartOf(found, calibrated, kFilesToASample * calibrated, kLeastHeldOut);
    if (calibrated > 0 && !isHeldOut)
        files.resize(part);
    else if (calibrated > 0 && part < found)
        files.erase(files.begin(), files.begin() + static_cast<ptrdiff_t>(part));
    else if (calibrated > 0)
        workload.notes.push_back(fmt::format("The calibration read these files too, which flatters the scores a "
                                             "little; with {} or more, others are scored.",
                                             calibrated + 2 * kLeastHeldOut));
    if (files.size() > workload.mostSamples) {
        workload.notes.push_back(
            fmt::format("At most {} of the {} files in {} are run.", workload.mostSamples, found, workload.name));
    } else {
        std::ranges::sort(files, {}, &std::pair<uint64_t, fs::path>::second);
    }
    files.resize(std::min(files.size(), kFilesToASample * std::max<size_t>(workload.mostSamples, 32)));
    const auto& [size, mean, deviation, sampleRate] = workload.preparation;
    workload.fingerprint = hashText(fmt::format("{} {} {} {} {}", workload.mostSamples, fmt::join(size, ","),
                                                fmt::join(mean, ","), fmt::join(deviation, ","), sampleRate));
    for (auto& [hash, within] : files) {
        std::error_code ignored;
        const fs::path path = fs::absolute(workload.path / within);
        const auto changed = fs::last_write_time(path, ignored).time_since_epoch().count();
        workload.fingerprint = hashText(fmt::format("{} {} {}", path.string(), fs::file_size(path, ignored), changed),
                                        workload.fingerprint);
        workload.samples.push_back(std::move(within));
    }
}

Preparation parsePreparation(std::string_view size, std::string_view mean, std::string_view deviation,
                             std::string_view sampleRate)
{
    Preparation preparation;
    if (!size.empty())
        preparation.size = parseSides(size);
    if (!mean.empty())
        preparation.mean = parseChannels(mean, "mean", 0);
    if (!deviation.empty())
        preparation.deviation = parseChannels(deviation, "deviation", 1e-6);
    preparation.sampleRate = sampleRate.empty() ? 0 : parseRate(sampleRate);
    return preparation;
}

} // namespace tierscope
