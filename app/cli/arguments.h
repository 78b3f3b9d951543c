#pragma once

#include "base/task.h"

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
    std::optional<uint64_t> context;

    std::string plan;
    std::string preset;
    std::vector<std::string> settings;

    std::string importance;
    std::optional<size_t> blockSize;
    std::string compute;

    Task task;
};

void runTiers(const Arguments& arguments);
void runInspect(const Arguments& arguments);
void runPlan(const Arguments& arguments);
void runExport(const Arguments& arguments);
void runCompare(const Arguments& arguments);
void runSample(const Arguments& arguments);

} // namespace tierscope::cli
