#include "actions/open.h"
#include "analysis/scheduler.h"
#include "core/checks.h"
#include "gguf/write/sample.h"
#include "planning/mix.h"
#include "platform/output_file.h"

#include <fstream>
#include <future>
#include <set>

using namespace tierscope;
using namespace tierscope::testing;

class AnalysisTest : public ::testing::Test {
protected:
    static std::filesystem::path newSample()
    {
        auto path = scratchFolder() / "sample.gguf";
        gguf::writeSample(path, {.layers = 2, .vocabulary = 8192});
        return path;
    }

    static Tiers someTiers(const Model& model)
    {
        return {&model.format().tierNamed("Q4_K"), &model.format().tierNamed("ternary")};
    }

    /// The embedding's figures.
    static std::vector<double> figuresOf(const Model& model, const Analysis& analysis)
    {
        std::vector<double> figures;
        for (const Tier* tier : someTiers(model)) {
            if (const auto cell = analysis.figuresOf(0, {}).cells[model.indexOf(*tier)].measurement)
                figures.insert(
                    figures.end(),
                    {cell->mse, cell->relativeError, cell->largestError, cell->sparsity, cell->exact ? 1.0 : 0.0});
        }
        return figures;
    }

    static std::vector<double> cachedFigures(const std::filesystem::path& path)
    {
        const ModelPtr model = openModel(path);
        return figuresOf(*model, Analysis(model, Caching::Matrix));
    }

    static std::vector<double> fillCache(const std::filesystem::path& path)
    {
        const ModelPtr model = openModel(path);
        Analysis analysis(model, Caching::Matrix);
        analysis.estimate(0, someTiers(*model), {}, {});
        analysis.saveToCache();
        return figuresOf(*model, analysis);
    }
};

TEST_F(AnalysisTest, figuresDoNotDependOnTheThreadCount)
{
    const ModelPtr model = openModel(newSample());
    std::set<std::vector<double>> estimates;
    std::set<std::vector<double>> exact;
    for (const size_t threads : {1, 2, 7}) {
        Analysis analysis(model, Caching::None);
        ASSERT_TRUE(analysis.estimate(0, someTiers(*model), {}, {threads}));
        ASSERT_TRUE(!analysis.estimate(0, someTiers(*model), {}, {threads}));
        estimates.insert(figuresOf(*model, analysis));
        while (analysis.refine(0, someTiers(*model), {}, {threads})) { }
        exact.insert(figuresOf(*model, analysis));
    }
    ASSERT_EQ(estimates.size(), 1U);
    ASSERT_EQ(exact.size(), 1U);
    ASSERT_EQ(estimates.begin()->back(), 0.0);
    ASSERT_EQ(exact.begin()->back(), 1.0);
}

TEST_F(AnalysisTest, cacheGivesBackWhatWasMeasured)
{
    const auto path = newSample();
    ASSERT_TRUE(cachedFigures(path).empty());
    const std::vector<double> measured = fillCache(path);
    ASSERT_EQ(measured.size(), 10U);
    ASSERT_EQ(cachedFigures(path), measured);
}

TEST_F(AnalysisTest, cacheIgnoresAnEditThatKeepsSizeAndDate)
{
    const auto path = newSample();
    fillCache(path);
    const auto date = std::filesystem::last_write_time(path);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(1'000'000).put('\x55');
    std::filesystem::last_write_time(path, date);
    ASSERT_TRUE(cachedFigures(path).empty());
}

TEST_F(AnalysisTest, shrunkenSourceIsAnError)
{
    const auto path = newSample();
    const ModelPtr model = openModel(path);
    std::filesystem::resize_file(path, 500'000);
    Analysis analysis(model, Caching::None);
    ASSERT_THAT(failureOf([&] { analysis.estimate(0, someTiers(*model), {}, {}); }),
                HasSubstr("sample.gguf: the file changed on disk"));
}

TEST_F(AnalysisTest, cancelledWorkLeavesNoFigure)
{
    const ModelPtr model = openModel(newSample());
    Analysis analysis(model, Caching::None);
    analysis.estimate(0, {}, {}, {});
    std::stop_source stop;
    stop.request_stop();
    ASSERT_EQ(failureOf([&] { analysis.refine(0, someTiers(*model), {}, {.stop = stop.get_token()}); }), "Cancelled.");
    ASSERT_TRUE(figuresOf(*model, analysis).empty());
}

TEST_F(AnalysisTest, schedulerDoesTheFocusFirstAndEstimatesBeforeExactFigures)
{
    const ModelPtr model = openModel(fixture("gpt2-F16.gguf"));
    const std::vector<size_t> order = readingOrder(model->tensors());
    const auto lastMatrix = *std::find_if(order.rbegin(), order.rend(),
                                          [&](size_t index) { return model->tensors()[index].isAdjustable(); });
    const size_t column = model->indexOf(model->format().tierNamed("Q4_K"));
    std::map<size_t, int> estimatedIn;
    std::map<size_t, int> exactIn;
    int updates = 0;
    std::promise<void> someExact;
    {
        Scheduler scheduler(model, Caching::None, 1, [&](const AnalysisUpdate& update) {
            const bool wasDone = exactIn.size() > 3;
            for (const auto& [index, row] : update.figures) {
                if (const auto& figures = row->cells[column].measurement)
                    (figures->exact ? exactIn : estimatedIn).emplace(index, updates);
            }
            ++updates;
            if (!wasDone && exactIn.size() > 3)
                someExact.set_value();
        });
        scheduler.setFocus({emptyPlan(*model), {lastMatrix}});
        ASSERT_EQ(someExact.get_future().wait_for(std::chrono::minutes(2)), std::future_status::ready);
    }
    const auto earliest = [](const std::map<size_t, int>& seen) {
        return std::ranges::min_element(seen, {}, [](const auto& entry) { return entry.second; })->second;
    };
    ASSERT_EQ(estimatedIn.size(), 49U);
    ASSERT_EQ(estimatedIn.at(lastMatrix), earliest(estimatedIn));
    ASSERT_EQ(exactIn.at(lastMatrix), earliest(exactIn));
    ASSERT_TRUE(std::ranges::all_of(estimatedIn, [&](const auto& entry) { return entry.second <= earliest(exactIn); }));
}

TEST_F(AnalysisTest, schedulerSendsEverythingAgainToANewGeneration)
{
    const ModelPtr model = openModel(newSample());
    std::array<std::promise<size_t>, 2> firstSent;
    std::set<uint64_t> heard;
    Scheduler scheduler(model, Caching::None, 1, [&](const AnalysisUpdate& update) {
        if (heard.insert(update.generation).second)
            firstSent.at(update.generation).set_value(update.figures.size());
    });
    for (uint64_t generation = 0; generation < firstSent.size(); ++generation) {
        scheduler.setFocus({.plan = emptyPlan(*model), .effort = Focus::Effort::Paused, .generation = generation});
        ASSERT_EQ(firstSent.at(generation).get_future().get(), model->tensors().size());
    }
}
