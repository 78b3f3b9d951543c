#include "report/plan_report.h"

#include "base/text.h"
#include "report/evaluation_report.h"
#include "report/text_table.h"
#include "runtimes/llama/llama_programs.h"
#include "storage/json_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <sstream>

namespace tierscope {
namespace {

/// A line for each side.
std::string describeMemory(const Model& model, const Plan& plan, const Placement& placement)
{
    std::string text;
    const std::vector<MemoryPart> parts = model.target().memoryParts(plan, placement);
    for (const Side side : {Side::Device, Side::Host}) {
        std::vector<std::string> terms;
        uint64_t total = 0;
        for (const MemoryPart& part : parts) {
            if (part.side == side) {
                terms.push_back(fmt::format("{} {}", formatBytes(part.bytes), part.name));
                total += part.bytes;
            }
        }
        const std::string where = !model.target().traits().takesPlacement ? "once loaded"
            : side == Side::Device ? fmt::format("on the GPU, at {} tokens", placement.contextTokens)
                                   : "on the host";
        if (!terms.empty())
            text += fmt::format("Memory {}: {}{}\n", where, terms.size() > 1 ? formatBytes(total) + " = " : "",
                                fmt::join(terms, " + "));
    }
    return text;
}

bool isLossy(const Model& model, const Plan& plan)
{
    for (size_t index = 0; index < plan.tensors.size(); ++index) {
        if (const Tier* tier = model.target().encodedTier(index, plan); tier && !tier->codec()->traits().isLossless)
            return true;
    }
    return false;
}

} // namespace

std::string describeSaving(const Model& model, const Preview& preview)
{
    const uint64_t before = totalSize(model.source().files()) + totalSize(model.source().companions());
    if (preview.download == before)
        return "the same as the source";
    const double change = 100 * (static_cast<double>(preview.download) / static_cast<double>(before) - 1);
    return fmt::format("was {}, {}{:.0f}%", formatBytes(before), change < 0 ? "−" : "+", std::abs(change));
}

std::string describeNeeds(const RuntimeDownload& runtime)
{
    std::vector<std::string> known;
    std::vector<std::string> sentences;
    for (const auto& [client, version, why] : runtime.needs) {
        if (version.empty())
            sentences.push_back(fmt::format("It uses {}, which {} may not load.", why, client));
        else
            known.push_back(fmt::format("{} {} or later{}", client, version, why.empty() ? "" : " (for " + why + ")"));
    }
    if (!known.empty())
        sentences.insert(sentences.begin(), fmt::format("Runs on {}.", fmt::join(known, ", and on ")));
    return fmt::format("{}", fmt::join(sentences, " "));
}

std::vector<std::string> describeSkips(const Skips& skips)
{
    std::map<std::string_view, std::vector<std::string>> byReason;
    for (const Skip& skip : skips)
        byReason[skip.why].push_back(skip.id);
    std::vector<std::string> lines;
    lines.reserve(byReason.size());
    for (const auto& [why, ids] : byReason)
        lines.push_back(fmt::format("{}: {}.", listOf(ids), why));
    return lines;
}

std::string PlanReport::asText() const
{
    std::vector<TextRow> shares{{"Tier", "Tensors", "Size"}};
    for (const TierShare& share : preview.shares)
        shares.push_back({share.name, std::to_string(share.tensors), formatBytes(share.bytes)});
    std::vector<TextRow> files;
    for (const FileSize& file : preview.downloadedFiles())
        files.push_back({printable(file.path.string()), fmt::format("{} bytes", file.bytes)});

    std::string text = alignedTable(shares, "lr") + "\n" + alignedTable(files, "lr");
    text += fmt::format("Download: {} ({}), {} bits per weight\n", formatBytes(preview.download),
                        describeSaving(model, preview), formatBits(preview.bitsPerWeight));
    if (preview.runtime)
        text += fmt::format("Runtime, fetched apart: {} ({})\n", formatBytes(preview.runtime->bytes),
                            preview.runtime->name);
    if (predictedDamage)
        text += fmt::format("Predicted damage: {}\n", formatFigure(*predictedDamage));
    text += describeMemory(model, plan, placement);
    if (preview.runtime)
        text += describeNeeds(*preview.runtime) + "\n";
    for (const auto& lines : {describeSkips(skipped), notes}) {
        if (!lines.empty())
            text += fmt::format("\n{}\n", fmt::join(lines, "\n"));
    }
    if (model.source().isRemote())
        text += fmt::format("\n{}.\n", model.source().describeFetched());
    if (preview.namesSource())
        text += fmt::format("\nThe plan changes nothing, so there is nothing to write: use {}.\n",
                            printable(model.source().mainFile().string()));
    if (written == true && !evaluation && isLossy(model, plan))
        text += "\nIts quality is unchecked: --score, or eval, runs it beside the original.\n";
    if (written)
        text += fmt::format("\nLoad it with:\n{}\n", printable(withProgramLocated(preview.loadLine)));
    return text;
}

std::string PlanReport::asJson() const
{
    Json root{{"bytes", preview.bytes},
              {"download", preview.download},
              {"bpw", preview.bitsPerWeight},
              {"preset", preview.preset ? Json(preview.preset->name) : Json()}};
    if (const auto fetched = model.source().fetchedBytes())
        root["fetched_bytes"] = *fetched;
    if (written)
        root.update({{"written", *written}, {"scored", evaluation != nullptr}});
    if (predictedDamage)
        root["predicted_damage"] = *predictedDamage;
    if (evaluation)
        root.update({{"verdict", verdict}, {"scores", Json::parse(evaluationAsJson(*evaluation))}});
    root["load"] = withProgramLocated(preview.loadLine);
    if (preview.runtime) {
        root["runtime"] = {
            {"name", preview.runtime->name}, {"bytes", preview.runtime->bytes}, {"needs", Json::array()}};
        for (const auto& [client, version, why] : preview.runtime->needs)
            root["runtime"]["needs"].push_back({{"client", client},
                                                {"version", version.empty() ? Json() : Json(version)},
                                                {"why", why.empty() ? Json() : Json(why)}});
    }
    root["notes"] = notes;
    for (const char* list : {"files", "companions", "memory"})
        root[list] = Json::array();
    for (const FileSize& file : preview.files)
        root["files"].push_back({{"path", file.path.string()}, {"bytes", file.bytes}});
    for (const FileSize& file : preview.companions)
        root["companions"].push_back({{"path", file.path.string()}, {"bytes", file.bytes}});
    for (const MemoryPart& part : model.target().memoryParts(plan, placement))
        root["memory"].push_back(
            {{"part", part.name}, {"bytes", part.bytes}, {"where", part.side == Side::Device ? "device" : "host"}});

    Json& skips = root["skipped"] = Json::array();
    for (const Skip& skip : skipped)
        skips.push_back({{"id", skip.id}, {"why", skip.why}});
    std::ostringstream out;
    writeJsonWithList(out, root, "tensors", plan.tensors.size(), [&](size_t index) {
        const Outcome outcome = outcomeOf(model, index, plan);
        const Tensor& tensor = model.tensors()[index];
        return Json{{"id", tensor.id}, {"name", tensor.name}, {"tier", outcome.name}, {"bytes", outcome.bytes}};
    });
    return std::move(out).str();
}

} // namespace tierscope
