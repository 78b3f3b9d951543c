#include "fuzz/targets.h"

#include "actions/open.h"
#include "actions/recipes.h"
#include "base/error.h"
#include "base/text.h"
#include "eval/scoring/answers.h"
#include "eval/workload/text_pieces.h"
#include "export/exporter.h"
#include "hub/listing.h"
#include "planning/fit.h"
#include "planning/plan_file.h"
#include "report/matrix_report.h"
#include "report/plan_report.h"

#include <fstream>

namespace tierscope::testing {
namespace {

/// Tensors may overlap, so a small file can describe a large model.
constexpr uint64_t kMostFuzzedWeights = 200'000;

void expect(bool holds, const char* property)
{
    if (!holds)
        throw std::logic_error(property);
}

ModelFigures figuresOf(const ModelPtr& model, const Plan& plan)
{
    Analysis analysis(model, Caching::None);
    return measureModel(*model, analysis, plan, {model->tiers()[3], model->tiers()[4]}, {.threads = 1});
}

void useModel(const ModelPtr& model, size_t variety, const std::filesystem::path& scratch)
{
    const Preset& preset = model->target().presets()[variety % 5];
    Plan plan;
    const Skips skips = applyPreset(*model, preset, plan);
    const Preview preview = previewOf(*model, plan, scratch / "out");
    PlanReport{*model, plan, preview, skips}.asJson();
    for (size_t entry = 0; entry < model->source().metadata().size(); ++entry)
        model->source().metadataItems(entry);
    if (model->source().weights() > kMostFuzzedWeights || preview.bytes > 20 * kMostFuzzedWeights
        || preview.namesSource())
        return;
    figuresOf(model, plan);
    std::filesystem::remove(scratch / "out");
    exportModel(*model, plan, preview, true, {.threads = 1});
    expect(std::filesystem::file_size(preview.files.front().path) == preview.files.front().bytes,
           "An export is as previewed.");
    if (model->target().heeds(computeOption()))
        return;
    try {
        expect(openModel(preview.files.front().path)->source().weights() == model->source().weights(),
               "A GGUF export keeps every weight.");
    } catch (const Error& error) {
        throw std::logic_error(std::string("A GGUF export opens again. ") + error.what());
    }
}

/// The seeds' folder, with one of its files replaced.
void useCheckpoint(const char* name, const std::filesystem::path& file, const std::filesystem::path& seeds)
{
    namespace fs = std::filesystem;
    const fs::path folder = file.parent_path() / "checkpoint";
    fs::remove_all(folder);
    fs::copy(seeds / "checkpoint", folder);
    if (std::string_view(name) == "tokenizer.json")
        fs::remove(folder / "tokenizer.model");
    fs::rename(file, folder / name);
    useModel(openModel(folder), 0, file.parent_path());
}

/// The first line names a file of one of the seeds' folders, and the rest takes its place.
void useFolder(std::string_view bytes, const std::filesystem::path& seeds, const std::filesystem::path& scratch)
{
    namespace fs = std::filesystem;
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    const fs::path original = seeds / "folders" / (isPlainWord(line, "/._-") ? line : "");
    if (std::error_code ignored; std::ranges::count(line, '/') != 1 || line.starts_with('.') || line.starts_with('/')
        || !fs::is_regular_file(original, ignored))
        throw Error("There is no such file.");
    const fs::path folder = scratch / "folder";
    fs::remove_all(folder);
    fs::copy(original.parent_path(), folder);
    std::ofstream(folder / original.filename(), std::ios::binary)
        << bytes.substr(std::min(line.size() + 1, bytes.size()));
    // An adapter then takes the weights beside it, whatever base model it names.
    const ModelPtr model =
        openModel(fs::exists(folder / "adapter_config.json") ? folder / "adapter_config.json" : folder);
    if (model->source().whyNotExportable())
        figuresOf(model, emptyPlan(*model));
    else
        useModel(model, 0, scratch);
}

void useManifest(const std::filesystem::path& file, const std::filesystem::path& seeds)
{
    const std::filesystem::path store = file.parent_path() / "store";
    if (std::filesystem::create_directories(store / "manifests/host/library/model"))
        std::filesystem::copy(seeds / "blobs", store / "blobs");
    std::filesystem::rename(file, store / "manifests/host/library/model/latest");
    useModel(openModel(store / "manifests/host/library/model/latest"), 0, file.parent_path());
}

void useHubText(std::string_view bytes)
{
    if (hub::looksRemote(bytes)) {
        const hub::Name name = hub::parseName(bytes);
        expect(std::ranges::count(std::filesystem::path(name.path), "..") == 0, "A name stays in its repository.");
        return;
    }
    hub::Listing listing;
    hub::addPage(bytes, "hf:me/model", listing);
    for (const auto& [path, file] : listing.files)
        expect(std::filesystem::path(path).lexically_normal().relative_path() == path, "A listed file is inside.");
}

void useQuestions(std::string_view bytes)
{
    const QuestionSet set = parseQuestions(bytes, "questions");
    const std::vector<Prompt> prompts = promptsFor(set.questions, Orderings::Calibrated, "");
    LetterLogits logits;
    for (const Prompt& prompt : prompts)
        logits.emplace_back(prompt.order.size());
    expect(scoreAnswers(set.questions, prompts, logits).accuracy <= 1, "Accuracy is a share.");
}

void useBesideModel(std::string_view target, const std::filesystem::path& file, const ModelPtr& model)
{
    Plan plan = emptyPlan(*model);
    if (target == "importance" || target == "calibration") {
        plan.options.importance =
            openImportance(file, *model, target == "importance" ? Rounding::Plain : Rounding::Feedback);
        applyPreset(*model, presetNamed(*model, "Q4_K_M"), plan);
        expect(std::isfinite(DamageModel(*model).damageOf(*model, plan, figuresOf(model, plan))),
               "Importance never makes a NaN.");
    } else if (target == "plan") {
        // Not through startMix(), since paths from the fuzzer are never followed.
        const PlanFile read = readPlanFile(file);
        for (const PlanFile& snapshot : read.snapshots)
            applyPlanFile(*model, snapshot, plan);
        applyPlanFile(*model, read, plan);
        remarksOn(*model, read, plan);
    } else if (target == "sensitivity") {
        static const ModelFigures figures = figuresOf(model, plan);
        const uint64_t budget = totalSize(model->source().files()) * 3 / 4;
        plan =
            Fitter(*model, plan, figures, DamageModel(*model, readSensitivityFile(file, *model)), {}, {}).fit(budget);
        expect(previewOf(*model, plan).download <= budget, "A fit is within its budget.");
    } else {
        applyRecipe(*model, {.file = file, .opensNamedFiles = false}, plan);
    }
    previewOf(*model, plan);
}

} // namespace

bool runFuzzTarget(std::string_view target, std::string_view bytes, const std::filesystem::path& seeds,
                   const std::filesystem::path& scratch)
try {
    static const std::map<std::string_view, const char*> checkpointFiles{{"safetensors", "model.safetensors"},
                                                                         {"config", "config.json"},
                                                                         {"tokenizer", "tokenizer.json"},
                                                                         {"pieces", "tokenizer.model"}};
    const std::filesystem::path file = scratch / "input";
    std::filesystem::remove(file);
    std::ofstream(file, std::ios::binary) << bytes;
    if (target == "gguf" || target == "onnx") {
        useModel(openModel(file), bytes.size() + static_cast<uint8_t>(bytes.empty() ? 0 : bytes.back()), scratch);
    } else if (checkpointFiles.contains(target)) {
        useCheckpoint(checkpointFiles.at(target), file, seeds);
    } else if (target == "folder") {
        useFolder(bytes, seeds, scratch);
    } else if (target == "manifest") {
        useManifest(file, seeds);
    } else if (target == "hub") {
        useHubText(bytes);
    } else if (target == "texts") {
        std::vector<std::string> notes;
        expect(!plainTextOf(readTextPieces(file, 100, notes)).empty(), "A text that is read has some words.");
    } else if (target == "questions") {
        useQuestions(bytes);
    } else {
        static const ModelPtr model = openModel(seeds / "model.gguf");
        useBesideModel(target, file, model);
    }
    return true;
} catch (const Error& error) {
    const std::string message = error.what();
    expect(message.ends_with('.') && printable(message) == message, "A refusal is one printable sentence.");
    return false;
}

} // namespace tierscope::testing
