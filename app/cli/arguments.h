#pragma once

#include "actions/pipeline.h"
#include <optional>
#include <string>
#include <vector>

namespace tierscope::cli {

/// The command line, parsed. Each command reads the fields that it has options for.
struct Arguments {
    std::string model;
    std::string other;
    std::string output;
    bool json = false;
    bool csv = false;
    bool markdown = false;
    bool force = false;
    bool exact = false;
    bool noCache = false;
    std::string parameters;
    std::vector<std::string> tiers;
    std::string planOutput;
    std::string recipeOutput;
    std::string reportOutput;
    std::optional<uint64_t> context;

    MixRequest mix;

    std::vector<std::string> sizes;
    std::vector<std::string> others;
    std::string text;
    std::string questions;
    std::string inputs;
    std::string images;
    std::string audio;
    std::string imageSize;
    std::string mean;
    std::string deviation;
    std::string sampleRate;
    std::string prompt;
    std::optional<size_t> chunks;
    std::string orderings = "cyclic";
    std::string instruction;
    std::string baseline = "auto";
    std::vector<std::string> leastSpeeds;
    std::string llamaArguments;
    std::string tokenizer;
    bool thorough = false;
    bool calibrates = false;
    bool scores = false;
    bool skipsMeasuring = false;
    std::optional<size_t> tokens;
    std::string setupFor;
    std::string llamaFolder;
    bool clears = false;
    std::string limit;

    Task task;
};

/// A file is beyond --max-loss.
class BeyondLoss : public Error {
public:
    using Error::Error;
};

/// With the progress of any conversion.
ModelPtr openWatched(const std::filesystem::path& named, const Arguments& arguments);
/// To stderr, a line each.
void printNotes(const std::vector<std::string>& notes);

/// Its message, and then its remedy in the command line's terms.
std::string describe(const Error& error);

// commands.cpp
void runTiers(const Arguments& arguments);
void runInspect(const Arguments& arguments);
void runPlan(const Arguments& arguments);
void runExport(const Arguments& arguments);
void runRecipe(const Arguments& arguments);
void runCompare(const Arguments& arguments);
void runSample(const Arguments& arguments);
void runCache(const Arguments& arguments);

// running_commands.cpp

/// The model with what the arguments say of its encoding, and with its mix.
Mix encodingOf(const Arguments& arguments);
PipelineResult mixOf(const Arguments& arguments, bool exports = false);
void runCalibrate(const Arguments& arguments);
void runEval(const Arguments& arguments);
void runReport(const Arguments& arguments);
void runLadder(const Arguments& arguments);
void runMeasure(const Arguments& arguments);
void runImatrix(const Arguments& arguments);
void runSetup(const Arguments& arguments);
void runDevices(const Arguments& arguments);

} // namespace tierscope::cli
