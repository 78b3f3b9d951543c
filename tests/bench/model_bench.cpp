// model_bench generate OUT LAYERS WIDTH MLP_WIDTH VOCABULARY   writes a synthetic model
// model_bench explore MODEL                                    times the window's scheduler, and prints JSON
// model_bench fit MODEL                                        times fits, given the figures, and prints JSON
#include "actions/open.h"
#include "analysis/scheduler.h"
#include "base/typed_size.h"
#include "gguf/write/sample.h"
#include "planning/fit.h"
#include "planning/preview.h"
#include "storage/json_file.h"

#include <chrono>
#include <future>
#include <iostream>
#include <set>

using namespace tierscope;

namespace {

/// As many as a 1080p window shows.
constexpr size_t kRowsOnScreen = 32;

/// `isForScreen` asks only for the columns that the window shows at first.
bool hasFigures(const Model& model, const TensorFigures& tensorFigures, bool isForScreen)
{
    return tensorFigures.statistics && std::ranges::all_of(model.tiers(), [&](const Tier* tier) {
               const Cell& cell = tensorFigures.cells[model.indexOf(*tier)];
               return !cell.offer.codec || cell.measurement || (isForScreen && tier->shown != Tier::Shown::Always);
           });
}

Json explore(const std::string& path)
{
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [start] {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const ModelPtr model = openModel(path);
    Json times{{"list", elapsed()}};

    Focus focus{emptyPlan(*model)};
    std::set<size_t> waiting;
    for (const size_t index : readingOrder(model->tensors())) {
        waiting.insert(index);
        if (model->tensors()[index].isAdjustable() && focus.visible.size() < kRowsOnScreen)
            focus.visible.push_back(index);
    }
    std::set<size_t> blank(focus.visible.begin(), focus.visible.end());
    std::promise<void> finished;
    {
        Scheduler scheduler(model, Caching::None, availableThreads(), [&](const AnalysisUpdate& update) {
            if (waiting.empty())
                return;
            for (const auto& [index, tensorFigures] : update.figures) {
                if (hasFigures(*model, *tensorFigures, true))
                    blank.erase(index);
                if (hasFigures(*model, *tensorFigures, false))
                    waiting.erase(index);
            }
            if (blank.empty())
                times.emplace("screen", elapsed());
            if (update.stage == AnalysisUpdate::Stage::Failed) {
                waiting.clear();
                finished.set_exception(std::make_exception_ptr(std::runtime_error(update.failure)));
            } else if (waiting.empty()) {
                times["all"] = elapsed();
                finished.set_value();
            }
        });
        scheduler.setFocus(focus);
        finished.get_future().get();
    }
    return times;
}

Json timeFits(const std::string& path)
{
    const ModelPtr model = openModel(path);
    const Plan start = emptyPlan(*model);
    Analysis analysis(model, Caching::None);
    const ModelFigures figures = measureModel(*model, analysis, start, mainstreamTiers(*model), {});
    const DamageModel damage(*model);
    double slowest = 0;
    for (const char* size : {"3bpw", "3.5bpw", "4.2bpw", "5bpw", "6bpw", "8bpw"}) {
        const auto before = std::chrono::steady_clock::now();
        Fitter(*model, start, figures, damage, {}, {}).fit(parseSize(size, sizeBasisOf(*model, {}), ""));
        slowest = std::max(slowest, std::chrono::duration<double>(std::chrono::steady_clock::now() - before).count());
    }
    return {{"tensors", fittableTensors(*model, start.options).size()}, {"slowest", slowest}};
}

} // namespace

int main(int count, char** words)
try {
    const std::vector<std::string> arguments(words + 1, words + count);
    const auto number = [&](size_t at) { return static_cast<uint32_t>(std::stoul(arguments.at(at))); };
    if (arguments.at(0) == "generate")
        gguf::writeSample(arguments.at(1), {number(2), number(3), number(4), number(5)});
    else
        std::cout << jsonText((arguments.at(0) == "fit" ? timeFits : explore)(arguments.at(1)));
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
