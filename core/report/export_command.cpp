#include "report/export_command.h"

#include "base/glob.h"
#include "base/text.h"
#include "platform/console.h"
#include "platform/model_stores.h"

#include <fmt/format.h>

#include <map>

namespace tierscope {

namespace {

std::string globLiteral(std::string_view text)
{
    std::string glob;
    for (const char letter : text)
        glob += contains("*?[\\", std::string(1, letter)) ? std::string{'\\', letter} : std::string{letter};
    return glob;
}

/// "blk.*.ffn_up.weight" for "blk.12.ffn_up.weight".
std::string globOverLayers(const Tensor& tensor)
{
    const std::string number = fmt::format(".{}.", tensor.layer);
    std::string glob = globLiteral(tensor.label);
    return contains(glob, number) ? glob.replace(glob.find(number), number.size(), ".*.") : "";
}

std::string settingFlag(const std::string& glob, const Tier& tier)
{
    return "--set " + shellQuoted(fmt::format("{}={}", glob, tier.name));
}

/// Takes `start` to the plan: by each row's commonest tier where that saves flags, and then tensor by tensor. Nothing
/// if that cannot be done.
std::optional<std::vector<std::string>> settingsFrom(const Model& model, Plan start, const Plan& plan)
{
    const auto wanted = [&](size_t index) { return outcomeOf(model, index, plan).tier; };
    const auto countWrong = [&](const Plan& now) {
        size_t wrong = 0;
        for (size_t index = 0; index < now.tensors.size(); ++index)
            wrong += model.target().encodedTier(index, now) != model.target().encodedTier(index, plan) ? 1 : 0;
        return wrong;
    };
    std::map<std::string, std::map<size_t, size_t>> rows;
    for (const Tensor& tensor : model.tensors()) {
        if (const Tier* tier = wanted(model.indexOf(tensor));
            tier && tensor.layer >= 0 && plan.tensors[model.indexOf(tensor)].tier)
            ++rows[globOverLayers(tensor)][model.indexOf(*tier)];
    }
    rows.erase("");
    std::vector<std::string> flags;
    for (const auto& [glob, counts] : rows) {
        const auto commonest = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
        if (commonest->second < 2)
            continue;
        const Tier& tier = *model.tiers()[commonest->first];
        Plan tried = start;
        applySetting(model, fmt::format("{}={}", glob, tier.name), tried);
        if (countWrong(tried) + 1 < countWrong(start)) {
            start = std::move(tried);
            flags.push_back(settingFlag(glob, tier));
        }
    }
    for (const size_t index : readingOrder(model.tensors())) {
        if (model.target().encodedTier(index, start) == model.target().encodedTier(index, plan))
            continue;
        if (!wanted(index) || !model.target().offer(index, *wanted(index), plan.options).isAvailable())
            return std::nullopt;
        flags.push_back(settingFlag(globLiteral(model.tensors()[index].id), *wanted(index)));
    }
    return flags;
}

std::string sourceNameOf(const Source& source)
{
    if (isOnHub(source.path()))
        return source.path().string();
    if (storeHolding(source.path()).starts_with("Ollama"))
        return fmt::format("ollama:{}:{}", source.path().parent_path().filename().string(),
                           source.path().filename().string());
    std::error_code ignored;
    const std::string repository = repositoryOf(source.mainFile());
    const bool isFolder = std::filesystem::is_directory(source.path(), ignored);
    return isFolder && !repository.empty()
        ? repository
        : (std::filesystem::absolute(source.path(), ignored) / "").lexically_normal().parent_path().filename().string();
}

} // namespace

std::vector<std::string> tierFlagsFor(const Model& model, const Plan& plan)
{
    if (const Preset* preset = matchingPreset(model, plan))
        return {fmt::format("--preset {}", preset->name)};
    Plan start = emptyPlan(model);
    start.options = plan.options;
    std::optional<std::vector<std::string>> flags = settingsFrom(model, start, plan);
    if (const auto preset = std::ranges::find(model.target().presets(), plan.preset, &Preset::name);
        preset != model.target().presets().end()) {
        applyPreset(model, *preset, start);
        if (auto others = settingsFrom(model, start, plan); others && (!flags || others->size() < flags->size())) {
            others->insert(others->begin(), "--preset " + plan.preset);
            flags = std::move(others);
        }
    }
    return flags && !flags->empty() ? *flags : std::vector<std::string>{"--plan PLAN.json"};
}

std::string exportCommandFor(const Model& model, const Plan& plan, const std::vector<std::string>& tierFlags,
                             const std::vector<std::string>& calibrationFlags)
{
    std::vector<std::string> flags = tierFlags;
    for (const Option* option : model.target().traits().options) {
        // A preset has arithmetic of its own.
        if (option == &computeOption() || option->get(plan.options) != option->get({}))
            flags.push_back(option->flag() + ' ' + option->valueIn(plan.options));
    }
    if (const ImportancePtr& importance = plan.options.importance; importance && !calibrationFlags.empty())
        append(flags, calibrationFlags);
    else if (importance)
        flags.push_back((importance->rounding() == Rounding::Feedback ? "--calibration " : "--imatrix ")
                        + shellQuoted(importance->file()->location().filename().string()));
    if (plan.splitBytes > 0)
        flags.push_back(fmt::format("--split {}", plan.splitBytes));
    std::string command = "tierscope-cli export " + shellQuoted(sourceNameOf(model.source()));
    for (const std::string& flag : flags)
        command += ' ' + flag;
    return command;
}

} // namespace tierscope
