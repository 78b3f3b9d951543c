#include "actions/find_model.h"
#include "actions/running.h"
#include "base/error.h"
#include "base/stop_scope.h"
#include "base/text.h"
#include "base/typed_size.h"
#include "cli/arguments.h"
#include "platform/console.h"
#include "platform/system.h"

#include <CLI/CLI.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <iostream>

namespace tierscope::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;
constexpr int kBeyondLoss = 3;

void addEverywhere(CLI::App& command, Arguments& arguments)
{
    command.set_version_flag("--version", "Tierscope " TIERSCOPE_VERSION);
    command.add_option("--threads", arguments.task.threads, "Threads to use (default: all cores)")
        ->check(CLI::Range(1, 1024));
    command.add_flag("--no-cache", arguments.noCache, "Neither read nor write the cache");
}

/// An empty value is most often a script's unset variable, and must not pass for an absent option.
template <typename Text>
CLI::Option* addText(CLI::App& command, const char* name, Text& value, const char* kind, const char* help)
{
    return command.add_option_function<std::string>(
                      name, [&value](const std::string& text) { value = text; }, help)
        ->type_name(kind)
        ->check([](const std::string& text) { return text.empty() ? "it is empty" : ""; });
}

void addModel(CLI::App& command, Arguments& arguments)
{
    addText(command, "MODEL", arguments.model, "",
            "A GGUF, ONNX or safetensors file, a folder, hf:OWNER/REPO, a Hub address or ollama:NAME")
        ->required();
}

template <size_t count>
CLI::Option* addWord(CLI::App& command, const char* name, std::string& value,
                     const std::array<std::string_view, count>& words, const char* help)
{
    return command.add_option(name, value, help)
        ->transform(CLI::IsMember(std::vector<std::string>(words.begin(), words.end()), CLI::ignore_case))
        ->capture_default_str();
}

constexpr const char* kRunGroup = "Running the model";

void addTextRun(CLI::App& command, Arguments& arguments)
{
    addText(command, "--text", arguments.text, "PATH",
            "Run on this text, JSON Lines or folder (default: a built-in, model-written text)")
        ->group(kRunGroup);
    // A mix has a --context of its own.
    if (!command.get_option_no_throw("--context"))
        command.add_option("--context", arguments.context, "Tokens in each chunk of the text")
            ->check(CLI::Range(8, 1 << 20))
            ->group(kRunGroup);
    command.add_option("--chunks", arguments.chunks, "The most chunks, pictures or sounds to run")
        ->check(CLI::Range(1, 1 << 20))
        ->group(kRunGroup);
    addText(command, "--llama-args", arguments.llamaArguments, "ARGS", "For llama.cpp, such as --llama-args='-ngl 99'")
        ->group(kRunGroup);
}

void addMediaRun(CLI::App& command, Arguments& arguments)
{
    addText(command, "--images", arguments.images, "DIR",
            "Run an ONNX model on these pictures; subfolders may be labels")
        ->excludes("--text", "--questions", "--inputs")
        ->group(kRunGroup);
    addText(command, "--audio", arguments.audio, "DIR", "Run an ONNX model on these recordings")
        ->excludes("--text", "--questions", "--inputs", "--images")
        ->group(kRunGroup);
    addText(command, "--image-size", arguments.imageSize, "WxH", "Such as 224, in place of preprocessor_config.json's")
        ->needs("--images")
        ->group(kRunGroup);
    addText(command, "--mean", arguments.mean, "R,G,B", "The same for the mean of pixels from 0 to 1")
        ->needs("--images")
        ->group(kRunGroup);
    addText(command, "--deviation,--std", arguments.deviation, "R,G,B", "The same for their deviation")
        ->needs("--images")
        ->group(kRunGroup);
    addText(command, "--sample-rate", arguments.sampleRate, "HZ", "The same for the rate that the model hears at")
        ->needs("--audio")
        ->group(kRunGroup);
}

void addRun(CLI::App& command, Arguments& arguments)
{
    addTextRun(command, arguments);
    addText(command, "--questions", arguments.questions, "FILE",
            "Run on these questions: JSONL, JSON, CSV, or 'built-in'")
        ->excludes("--text")
        ->group(kRunGroup);
    addText(command, "--inputs", arguments.inputs, "DIR", "Run an ONNX model on these .npy files")
        ->excludes("--text", "--questions")
        ->group(kRunGroup);
    addMediaRun(command, arguments);
    addWord(command, "--orderings", arguments.orderings, kOrderingNames, "The orders to show options in")
        ->group(kRunGroup);
    addText(command, "--instruction", arguments.instruction, "TEXT", "What stands before each question")
        ->group(kRunGroup);
    addText(command, "--tokenizer", arguments.tokenizer, "FILE", "An ONNX model's tokenizer.json, if it is elsewhere")
        ->group(kRunGroup);
}

CLI::Option* addBaseline(CLI::App& command, Arguments& arguments)
{
    return addWord(command, "--baseline", arguments.baseline, kBaselineNames,
                   "auto is q8 where the original is too large to run")
        ->group(kRunGroup);
}

void addScoredRun(CLI::App& command, Arguments& arguments)
{
    addRun(command, arguments);
    addBaseline(command, arguments);
}

CLI::Option* addTokens(CLI::App& command, Arguments& arguments)
{
    return command
        .add_option("--tokens", arguments.tokens,
                    fmt::format("The most tokens to calibrate on (default: {})", kCalibrationTokens))
        ->check(CLI::Range(1, 1 << 30))
        ->group(kRunGroup);
}

void addEncoding(CLI::App& command, Arguments& arguments)
{
    addText(command, "--imatrix", arguments.mix.importance, "FILE", "An importance matrix from llama-imatrix")
        ->group("Encoding");
    addText(command, "--calibration", arguments.mix.calibration, "FILE",
            "Round with error feedback, from calibrate's file")
        ->excludes("--imatrix")
        ->group("Encoding");
    command.add_flag("--calibrate", arguments.calibrates, "Run the model first, and round with error feedback")
        ->excludes("--imatrix", "--calibration")
        ->group("Encoding");
    addTokens(command, arguments)->needs("--calibrate");
    for (const Option* option : allOptions()) {
        const auto choose = [&arguments, option](const std::string& text) {
            arguments.mix.options.emplace_back(option, option->findChoice(text).value_or(0));
        };
        command.add_option_function<std::string>(option->flag(), choose, std::string(option->sentence))
            ->transform(CLI::IsMember(option->choices, CLI::ignore_case))
            ->group("Encoding");
    }
}

CLI::Option* addList(CLI::App& command, const char* name, std::vector<std::string>& values, const char* help)
{
    return command.add_option(name, values, help)->type_name("A,B")->delimiter(',')->allow_extra_args(false);
}

CLI::Option* addSensitivity(CLI::App& command, Arguments& arguments, const char* help)
{
    return addText(command, "--sensitivity", arguments.mix.sensitivities, "FILE", help);
}

void addPlacement(CLI::App& command, Arguments& arguments)
{
    const char* group = "Loading it onto a GPU";
    command.add_option("--context", arguments.mix.contextTokens, "Tokens of KV cache (default: 4096)")
        ->check(CLI::Range(uint64_t{1}, kLongestContext))
        ->group(group);
    const auto choose = [&arguments](const std::string& name) {
        arguments.mix.cacheType =
            static_cast<CacheType>(std::ranges::find(kCacheTypeNames, name) - kCacheTypeNames.begin());
    };
    command.add_option_function<std::string>("--kv-cache", choose, "The KV cache's type (default: f16)")
        ->transform(
            CLI::IsMember(std::vector<std::string>(kCacheTypeNames.begin(), kCacheTypeNames.end()), CLI::ignore_case))
        ->group(group);
    command
        .add_flag_callback(
            "--experts-on-cpu", [&arguments] { arguments.mix.cpuExperts = kAllLayers; },
            "Keep the routed experts in ordinary memory")
        ->group(group);
    command
        .add_option("--cpu-experts", arguments.mix.cpuExperts,
                    "The same for only this many layers (default: --fit-memory chooses)")
        ->check(CLI::Range(0, kAllLayers))
        ->excludes("--experts-on-cpu")
        ->group(group);
    addText(command, "--headroom", arguments.mix.headroom, "SIZE",
            "VRAM to leave for the driver (default: 512MiB of a --fit-memory of 2GB or more)")
        ->group(group);
}

CLI::Option* addMostLoss(CLI::App& command, Arguments& arguments, const char* help)
{
    const auto take = [&arguments](const std::string& text) { arguments.mix.mostLoss = parseLoss(text, "--max-loss"); };
    return command.add_option_function<std::string>("--max-loss", take, help)->type_name("X");
}

CLI::Option* addNoMeasure(CLI::App& command, Arguments& arguments)
{
    return command.add_flag("--no-measure", arguments.skipsMeasuring,
                            "Fit by priors even where a calibrated fit would measure first");
}

void addMix(CLI::App& command, Arguments& arguments)
{
    const char* group = "Mix, applied in this order (default: Q4_K_M for GGUF, q4 for ONNX)";
    addText(command, "--plan", arguments.mix.plan, "FILE", "Start from a saved plan")->group(group);
    addText(command, "--preset", arguments.mix.preset, "NAME",
            "GGUF: llama.cpp's, such as Q4_K_M. ONNX: fp32 fp16 q8 q4 q4f16")
        ->group(group);
    addText(command, "--like", arguments.mix.like, "OTHER", "The mix of another file of this model, here or on the Hub")
        ->excludes("--preset")
        ->group(group);
    addText(command, "--recipe", arguments.mix.recipe, "FILE", "A tensor type file, or a pasted llama-quantize command")
        ->group(group);
    command
        .add_option("--set", arguments.mix.settings,
                    "Give a tier to the tensors that match, and pin them; later ones win")
        ->type_name("GLOB=TIER")
        ->allow_extra_args(false)
        ->group(group);
    addText(command, "--fit", arguments.mix.fit, "SIZE",
            "The least predicted damage within 350MB, 1.5GiB, 4.2bpw or 50%")
        ->group(group);
    addText(command, "--fit-memory", arguments.mix.fitMemory, "SIZE",
            "The same within this much of VRAM, a GPU's free memory by its name, or 'free'; --fit then bounds the "
            "download too")
        ->group(group);
    addMostLoss(command, arguments, "The smallest file whose damage is at most this, checked by a score")
        ->excludes("--fit", "--fit-memory")
        ->group(group);
    addNoMeasure(command, arguments)->group(group);
    addList(command, "--allow", arguments.mix.allowed,
            "The tiers to fit with (default: all but the ternary, FP4 and FP8 tiers, Q2_0 and Q1_0)")
        ->group(group);
    addSensitivity(command, arguments, "From measure (default: priors)")->group(group);
    addPlacement(command, arguments);
    addEncoding(command, arguments);
}

void addSplit(CLI::App& command, Arguments& arguments)
{
    addText(command, "--split", arguments.mix.split, "SIZE", "The most in one file, such as 2GB");
}

void addScoreIfAsked(CLI::App& command, Arguments& arguments)
{
    addScoredRun(command, arguments);
    command.add_flag("--score", arguments.scores, "Score it beside the original and the nearest preset");
}

/// For a command that runs the model only if it is asked to.
void refuseIdleOptions(const CLI::App& command, const Arguments& arguments)
{
    const bool scores = arguments.scores || arguments.mix.mostLoss;
    for (const CLI::Option* option : command.get_options()) {
        const bool isForScores = option->get_name() == "--baseline";
        const bool findsGpu = option->get_name() == "--llama-args" && !arguments.mix.fitMemory.empty();
        if (option->get_group() != kRunGroup || option->count() == 0 || scores || findsGpu
            || (arguments.calibrates && !isForScores))
            continue;
        std::vector<std::string> needed;
        for (const std::string flag : {"--calibrate", "--score", "--max-loss"}) {
            if (command.get_option_no_throw(flag) && !(isForScores && flag == "--calibrate"))
                needed.push_back(flag);
        }
        throw UsageError(fmt::format("{} requires {}.", option->get_name(), fmt::join(needed, " or ")));
    }
}

/// Makes one word of "--fit 4.5 GB". The words come out last first, as the parser takes them.
std::vector<std::string> withUnitsJoined(std::span<const std::string> words)
{
    std::vector<std::string> joined;
    std::string_view flag;
    for (size_t at = 1; at < words.size(); ++at) {
        std::string& word = joined.emplace_back(words[at]);
        std::error_code ignored;
        if ((flag == "--fit" || flag == "--fit-memory" || flag == "--headroom" || flag == "--split" || flag == "--size"
             || flag == "--limit" || flag == "--parameters")
            && at + 1 < words.size() && isNumberAndUnit(word, words[at + 1])
            && !std::filesystem::exists(words[at + 1], ignored))
            word.append(" ").append(words[++at]);
        flag = words[at];
    }
    std::ranges::reverse(joined);
    return joined;
}

int run(const std::vector<std::string>& words)
{
    Arguments arguments;
    arguments.task.stop = stopOnInterrupt();
    CLI::App app("Shows a model's error at every quantisation tier, and exports any mix of them.", "tierscope-cli");
    // On Windows it would take /models/a.gguf for an option.
    app.allow_windows_style_options(false);
    app.require_subcommand(1);
    addEverywhere(app, arguments);
    void (*chosen)(const Arguments&) = nullptr;
    const auto addCommand = [&](const char* name, const char* help, void (*action)(const Arguments&)) -> CLI::App& {
        CLI::App& command = *app.add_subcommand(name, help);
        command.callback([&chosen, action] { chosen = action; });
        command.add_flag("--json", arguments.json, "Print JSON");
        addEverywhere(command, arguments);
        return command;
    };

    CLI::App& tiers = addCommand("tiers", "List the tiers and their bits per weight", runTiers);
    addText(tiers, "--parameters", arguments.parameters, "N", "Add the size of this many weights, such as 135M or 7e9");
    tiers.add_flag("--markdown", arguments.markdown, "Print Markdown tables")->excludes("--json");

    CLI::App& inspect = addCommand("inspect", "Show each tensor's size and error at each tier", runInspect);
    addModel(inspect, arguments);
    addEncoding(inspect, arguments);
    addRun(inspect, arguments);
    addList(inspect, "--tiers", arguments.tiers, "The tiers to measure, or 'all'");
    addSensitivity(inspect, arguments, "Add each cell's predicted damage to JSON and CSV");
    inspect.add_flag("--exact", arguments.exact, "Measure every weight, where the default is a sample");
    inspect.add_flag("--csv", arguments.csv, "Print CSV")->excludes("--json");

    CLI::App& plan = addCommand("plan", "Preview a mix's size to the byte, and save it as a plan", runPlan);
    addModel(plan, arguments);
    addMix(plan, arguments);
    addRun(plan, arguments);
    addSplit(plan, arguments);
    addText(plan, "--output-name", arguments.output, "OUT", "Preview an export to this name");
    addText(plan, "-o,--output", arguments.planOutput, "PLAN.json", "Save the plan");

    CLI::App& exporting = addCommand("export", "Write the model with a mix of tiers", runExport);
    addModel(exporting, arguments);
    addMix(exporting, arguments);
    addScoreIfAsked(exporting, arguments);
    addText(exporting, "-o,--output", arguments.output, "OUT",
            "A file or a folder (default: the usual name, beside the model)");
    addSplit(exporting, arguments);
    exporting.add_flag("--force", arguments.force, "Replace an existing file");

    CLI::App& report = addCommand("report", "Write one HTML page about a model and a mix", runReport);
    addModel(report, arguments);
    addMix(report, arguments);
    addScoreIfAsked(report, arguments);
    addText(report, "-o,--output", arguments.reportOutput, "FILE.html", "Where to write it")->required();
    report.add_flag("--force", arguments.force, "Replace an existing file");

    CLI::App& ladder =
        addCommand("ladder", "Write and score a file for each of several sizes, with a README", runLadder);
    addModel(ladder, arguments);
    ladder
        .add_option("--size", arguments.sizes,
                    "Such as 4.5GB, or a preset's name for its size (default: the usual presets')")
        ->type_name("SIZE")
        ->allow_extra_args(false);
    addList(ladder, "--allow", arguments.mix.allowed, "The tiers to fit with");
    addSensitivity(ladder, arguments, "From measure (default: priors)");
    addNoMeasure(ladder, arguments);
    addEncoding(ladder, arguments);
    ladder.get_option("--tokens")->remove_needs(ladder.get_option("--calibrate"));
    addScoredRun(ladder, arguments);
    addText(ladder, "-o,--output", arguments.output, "DIR", "The folder to write to")->required();
    ladder.add_flag("--force", arguments.force, "Replace files there that no ladder wrote");

    CLI::App& recipe = addCommand("recipe", "Write a mix as a tensor type file for llama-quantize", runRecipe);
    addModel(recipe, arguments);
    addMix(recipe, arguments);
    addRun(recipe, arguments);
    addText(recipe, "-o,--output", arguments.recipeOutput, "FILE", "Save it, and print the command that uses it");

    CLI::App& compare = addCommand("compare", "Show each tensor's type and real error in another file", runCompare);
    addText(compare, "MODEL", arguments.model, "", "The original")->required();
    addText(compare, "OTHER", arguments.other, "", "A quantised version of it")->required();
    addText(compare, "-o,--output", arguments.planOutput, "PLAN.json", "Save the other file's mix as a plan");

    CLI::App& calibration = addCommand("calibrate", "Run a model once, for rounding with error feedback", runCalibrate);
    addModel(calibration, arguments);
    addRun(calibration, arguments);
    addTokens(calibration, arguments);
    addText(calibration, "-o,--output", arguments.output, "FILE", "Where to write it")->required();

    CLI::App& imatrix = addCommand("imatrix", "Make an importance matrix with llama.cpp", runImatrix);
    addModel(imatrix, arguments);
    addTextRun(imatrix, arguments);
    addText(imatrix, "-o,--output", arguments.output, "FILE", "Where to write it")->required();

    CLI::App& measure =
        addCommand("measure", "Measure how far each tensor's error moves the model's output", runMeasure);
    addModel(measure, arguments);
    addScoredRun(measure, arguments);
    addEncoding(measure, arguments);
    measure.add_flag("--thorough", arguments.thorough,
                     "A run for each tensor, where the default takes a third as many");
    addText(measure, "-o,--output", arguments.output, "SENSITIVITY.json", "Where to write the result")->required();

    CLI::App& eval = addCommand("eval", "Run other versions of a model, and score them against it", runEval);
    addModel(eval, arguments);
    eval.add_option("OTHER", arguments.others, "Exports or saved plans")->type_name("")->required();
    addScoredRun(eval, arguments);
    addMostLoss(eval, arguments, "Exit with 3 if a file's damage is above this");
    addText(eval, "--prompt", arguments.prompt, "TEXT", "Also have each language model continue this");
    eval.add_option(
            "--min-speed", arguments.leastSpeeds,
            "Warn of a model that processes fewer prompt tokens per second or, with generate=N, that generates fewer")
        ->type_name("[read=|generate=]N")
        ->allow_extra_args(false);

    CLI::App& setup =
        addCommand("setup", "Install what runs models: llama.cpp with a helper, and a Python environment", runSetup);
    addWord(setup, "--for", arguments.setupFor, std::array<std::string_view, 3>{"gguf", "onnx", "converter"},
            "Only this format's, or else llama.cpp's converter, for the families that Tierscope lacks (2 GB)");
    addText(setup, "--llama-cpp", arguments.llamaFolder, "FOLDER|built-in",
            "Use your own llama.cpp from now on, or Tierscope's");
    CLI::App& devices = addCommand("devices", "List the GPUs that llama.cpp finds, with their free memory", runDevices);
    addText(devices, "--llama-args", arguments.llamaArguments, "ARGS", "For llama.cpp, such as its RPC servers");
    CLI::App& cache = addCommand("cache", "List what is kept to save work, or clear it", runCache);
    cache.add_flag("--clear", arguments.clears, "Delete all that is not in use");
    addText(cache, "--limit", arguments.limit, "SIZE", "The most that it may hold from now on (default: 10GB)");

    addCommand("sample", "Print the path of the built-in synthetic model", runSample);

    try {
        app.parse(withUnitsJoined(words));
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : kBadUsage;
    }
    if (!arguments.mix.allowed.empty() && !arguments.mix.fits() && chosen != runLadder)
        throw UsageError("--allow requires --fit, --fit-memory or --max-loss.");
    for (const CLI::App* command : {&inspect, &plan, &exporting, &report, &recipe})
        refuseIdleOptions(*command, arguments);
    arguments.mix.output = arguments.output;
    arguments.mix.keepsSnapshots = !arguments.planOutput.empty();
    // Unless a placement is asked for, --context is that of the runs. A plan's memory figure takes it too.
    if (std::optional<uint64_t>& context = arguments.mix.contextTokens;
        context && (arguments.calibrates || arguments.scores || arguments.mix.mostLoss) && !arguments.mix.places()) {
        arguments.context = std::max<uint64_t>(*context, 8);
        context = chosen == runPlan ? context : std::nullopt;
    }
    std::optional<store::Bypass> bypass;
    if (arguments.noCache)
        bypass.emplace();
    const StopScope scope(arguments.task.stop);
    chosen(arguments);
    if (!std::cout.flush())
        throw Error("The results could not be written to standard output.");
    return 0;
}

} // namespace
} // namespace tierscope::cli

int main(int count, char** words)
{
    using namespace tierscope;
    try {
        return cli::run(startConsole(count, words));
    } catch (const SeveralModels& error) {
        std::cerr << error.what() << '\n';
        for (const SeveralModels::Choice& choice : error.choices()) {
            if (isRemoteName(choice.name))
                std::cerr << fmt::format("{:>10}  {}\n", formatBytes(choice.bytes), choice.label);
        }
        return cli::kFailed;
    } catch (const Error& error) {
        std::cerr << cli::describe(error) << '\n';
        return dynamic_cast<const UsageError*>(&error)     ? cli::kBadUsage
            : dynamic_cast<const cli::BeyondLoss*>(&error) ? cli::kBeyondLoss
                                                           : cli::kFailed;
    } catch (const std::exception& error) {
        const bool outOfMemory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
        std::cerr << (outOfMemory ? "There is not enough memory." : error.what()) << '\n';
        return cli::kFailed;
    }
}
