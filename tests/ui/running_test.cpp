#include "actions/open.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include "storage/settings.h"
#include "ui/driver.h"

#include <QClipboard>
#include <QSlider>

using namespace tierscope;
using namespace tierscope::testing;

class RunningTest : public QObject {
    Q_OBJECT

    static void openTradeOff(Driver& user, const std::filesystem::path& model)
    {
        user.open(model);
        user.finishAnalysis();
        user.showTab("Trade-off");
        user.matrix();
        Driver::waitFor([&] { return user.find("goalSlider").isEnabled(); }, "the frontier");
    }

    static void fitTo(Driver& user, const QString& budget)
    {
        user.untilPlanChanges([&] { user.setGoal(budget); });
    }

    static void chooseFile(Driver& user, const char* choice, const QString& item, const std::filesystem::path& path)
    {
        user.withFile(path, [&] { user.choose(choice, item, false); });
    }

    static std::filesystem::path shortText()
    {
        auto path = scratchFolder() / "short.txt";
        writeWholeFile(path, contentsOf(fixture("calibration.txt")).substr(0, 300));
        return path;
    }

private slots:
    void initTestCase() { writeSetting(kLlamaArgumentsSetting, "-t 1"); }
    void init() { Driver::forgetSettings(); }

    void aFitKeepsToItsBudgetAndItsPinsAndCanBeUndone()
    {
        Driver user;
        openTradeOff(user, fixture("gpt2-F16.gguf"));
        QVERIFY(user.text("damageBasis").contains("priors"));
        user.assign(user.cell(user.row("blk.0.ffn_up.weight"), "Q2_K"));
        const uint64_t before = user.downloadBytes();
        fitTo(user, "85 MB");
        QVERIFY(user.downloadBytes() <= 85'000'000 && user.downloadBytes() > 84'800'000);
        QCOMPARE(user.plannedTier("blk.0.ffn_up.weight"), "Q2_K");
        user.click("undoButton");
        QCOMPARE(user.downloadBytes(), before);

        user.setGoal("5 MB");
        user.waitForBanner("No mix fits the goal: the smallest with these tiers and pins takes");
        QVERIFY(!user.banner().contains("gguf") && !user.banner().contains("bytes"));
        fitTo(user, "0.08 GiB");
        QVERIFY(!user.banner().contains("No mix"));
        QTRY_COMPARE(user.find<QLineEdit>("goal").text(), "0.08 GiB");
        user.type("goal", "520 MB");
        user.choose("goalKind", "GPU");
        user.fromMenu("8,192 tokens", [&] { user.click("goalPlacement"); });
        Driver::waitFor([&] { return user.find("goalSlider").isEnabled(); }, "the new frontier");
        user.untilPlanChanges([&] { QTest::keyClick(&user.find("goal"), Qt::Key_Enter); });
        user.showTab("Download");
        user.settle();
        QVERIFY(user.lines("memorySizes").contains("KV cache|302.0 MB"));
        QVERIFY(user.lines("memorySizes").front().contains(QRegularExpression("^On the GPU.(519|520)")));
    }

    void theSliderAndTheCurveChangeThePlan()
    {
        Driver user;
        openTradeOff(user, sampleModelPath());
        const uint64_t usual = user.downloadBytes();
        user.find("goalSlider").setFocus();
        user.untilPlanChanges([&] { user.press(Qt::Key_Home); });
        QCOMPARE(user.plannedTier("blk.0.attn_q.weight"), "IQ1_S");
        user.fromMenu("Q1_0", [&] { user.click("allowedTiers"); });
        fitTo(user, "1.6 bpw");
        QVERIFY(std::ranges::count(user.document().plan().tensors, user.tier("Q1_0"), &Assignment::tier) > 0);

        // Down the middle of the plot, until the curve is under the pointer.
        QWidget& plot = user.find("tradeOffPlot");
        user.untilPlanChanges([&] {
            const int steps = user.document().undoStack().count();
            for (int y = plot.height(); y > 0 && user.document().undoStack().count() == steps; y -= 4) {
                QTest::qWait(40);
                QTest::mouseClick(&plot, Qt::LeftButton, {}, {plot.width() * 3 / 4, y});
            }
        });
        QVERIFY(user.document().undoStack().undoText().startsWith("Fit to"));
        QVERIFY(user.downloadBytes() > usual);
    }

    void aSplitExportKeepsToItsSize()
    {
        const auto folder = scratchFolder();
        Driver user;
        user.open(fixture("gpt2-F16.gguf"));
        user.startExport(folder / "set.gguf");
        auto& split = user.find<QComboBox>("exportSplit");
        QTest::keyClick(&split, Qt::Key_Down);
        user.waitForText("exportNotes", "token_embd.weight cannot be cut");
        user.click("startExport");
        user.waitForText("exportMessage", "Wrote set-00001-of-");
        QVERIFY(std::ranges::count_if(std::filesystem::directory_iterator(folder),
                                      [](const auto& file) { return file.file_size() <= 25'000'000; })
                >= 3);
    }

    void measuredSensitivitiesReachTheMatrixAndTheSavedPlan()
    {
        const auto folder = scratchFolder();
        const auto damageShown = [](Driver& user) {
            return user.cell(user.row("blk.1.attn_v.weight"), "Q4_K").data().toString();
        };
        QString fromPriors;
        QString measured;
        {
            Driver user;
            openTradeOff(user, sampleModelPath());
            user.choose("figure", "Predicted damage");
            fromPriors = damageShown(user);
            chooseFile(user, "workload", "A text file…", shortText());
            user.withFile(folder / "s.json",
                          [&] { user.fromMenu("Measure quickly…", [&] { user.click("measureMenu"); }); });
            user.waitForText("measureRun", "will take about");
            user.waitForText("damageBasis", "quick measurement on short.txt");
            measured = damageShown(user);
            QVERIFY(measured != fromPriors && measured.toDouble() > 0);
            user.withFile(folder / "plan.json", [&] { user.click("savePlanButton"); });
            Driver::waitFor([&] { return user.document().undoStack().isClean(); }, "the save");
        }
        Driver user;
        openTradeOff(user, folder / "plan.json");
        QCOMPARE(damageShown(user), measured);
        user.fromMenu("Use the priors", [&] { user.click("measureMenu"); });
        user.waitForText("damageBasis", "from priors");
        QCOMPARE(damageShown(user), fromPriors);
    }

    void qualityScoresPlansSideBySideAndCanBeCancelled()
    {
        Driver user;
        user.open(sampleModelPath());
        user.showTab("Compare");
        const QString note = user.banner();
        user.chooseMix("The plan");
        user.click("runPlan");
        user.click("cancelRun");
        Driver::waitFor([&] { return user.find("runPlan").isEnabled(); }, "the run to stop");
        QCOMPARE(user.banner(), note);
        chooseFile(user, "workload", "A text file…", shortText());
        user.click("runPlan");
        user.waitForText("qualitySummary", "tokens from short.txt");
        user.choose("preset", "Q2_K");
        user.settle();
        user.click("runPlan");
        Driver::waitFor(
            [&] {
                return user.document().score() && user.compared() == QStringList{"The plan", "Q4_K_M"}
                && !user.text("comparisonVerdict").contains(QRegularExpression("Score them|same mix"));
            },
            "the second score");
        const QStringList divergences = user.lines("comparison").value(2).split('|');
        const auto divergence = [&](int column) { return divergences.value(column).section(' ', 0, 0).toDouble(); };
        QVERIFY(divergence(2) > 0 && divergence(1) > 3 * divergence(2));
        const auto& table = user.find<QAbstractItemView>("comparison");
        QVERIFY(table.viewport()->rect().contains(table.visualRect(table.model()->index(5, 1))));
    }

    void questionsGiveMarginsAndTheSpeedBudgetWarns()
    {
        const auto questions = scratchFolder() / "q.csv";
        writeWholeFile(questions, "state,question,options,answer_id\nIt barks.,What is it?,Cat|Dog,dog\n");
        Driver user;
        user.open(fixture("gpt2-F16.gguf"));
        user.showTab("Compare");
        user.answer<QDialog>([&] { user.press(Qt::Key_Comma, Qt::ControlModifier); },
                             [&](QDialog& dialog) {
                                 user.type("speedBudget", "999999");
                                 QTest::keyClick(&dialog, Qt::Key_Enter);
                             });
        Driver::waitFor([] { return !QApplication::activeModalWidget(); }, "the settings");
        user.activate();
        chooseFile(user, "workload", "A question file…", questions);
        user.click("runPlan");
        user.waitForText("qualitySummary", "1 question in 2 prompts");
        QVERIFY(user.banner().contains("the budget asks for 999999"));
        user.choose("damageChoice", "Where it strays");
        Driver::waitFor([&] { return user.find("marginPlot").accessibleDescription().isEmpty(); }, "the margins");
        QCOMPARE(readSetting(kLlamaArgumentsSetting), "-t 1");
    }

    void anOnnxModelWithoutPythonIsOfferedAnEnvironment()
    {
        const QByteArray path = qgetenv("PATH");
        const auto restore = qScopeGuard([&] { qputenv("PATH", path); });
        qputenv("PATH", "");
        Driver user;
        user.open(fixture("minilm/onnx/model.onnx"));
        user.showTab("Compare");
        user.answerSetUp([&] { user.click("runPlan"); }, "60 MB", "setUp");
        user.waitForBanner("needs Python 3.11");
    }

    void calibratingRefillsTheMatrixAndIsOneStepThatAPlanRemembers()
    {
        const auto folder = scratchFolder();
        const auto shown = [](Driver& user, const char* figure) {
            user.matrix();
            user.choose("figure", figure);
            user.finishAnalysis();
            return user.cell(user.row("blk.1.attn_v.weight"), "Q4_K").data().toString();
        };
        QString outputError;
        {
            Driver user;
            user.open(smallModel("model.gguf"));
            user.assign(user.cell(user.row("blk.1.attn_v.weight"), "Q3_K"));
            const uint64_t bytes = user.downloadBytes();
            const QString plainMse = shown(user, "MSE");
            QCOMPARE(shown(user, "Output error"), "–");
            user.click("optionsButton");
            user.click("calibrate");
            user.click("cancelRun");
            Driver::waitFor([&] { return user.window.findChild<QWidget*>("calibrate")->isVisible(); }, "the stop");
            QVERIFY(!user.document().plan().options.importance);

            user.untilPlanChanges([&] { user.click("calibrate"); });
            QVERIFY(user.text("calibrationName").endsWith("tokens from the built-in text"));
            QVERIFY(user.text("calibrationNotes").contains("MSE rises"));
            QVERIFY(shown(user, "MSE").toDouble() > plainMse.toDouble());
            outputError = shown(user, "Output error");
            QVERIFY(outputError.chopped(1).toDouble() > 0);
            QVERIFY(user.cell(user.row("blk.1.attn_v.weight"), "Q4_K")
                        .data(Qt::ToolTipRole)
                        .toString()
                        .contains("MSE rises"));
            QCOMPARE(user.plannedTier("blk.1.attn_v.weight"), "Q3_K");
            // The file's header names the calibration.
            QVERIFY(user.downloadBytes() - bytes < 1000);

            user.withFile(folder / "plan.json", [&] { user.click("savePlanButton"); });
            Driver::waitFor([&] { return user.document().undoStack().isClean(); }, "the save");
            user.click("undoButton");
            QCOMPARE(shown(user, "MSE"), plainMse);
            QCOMPARE(user.downloadBytes(), bytes);
        }
        std::filesystem::remove_all(cacheFolder() / "calibrations");
        Driver user;
        user.open(folder / "plan.json");
        QCOMPARE(shown(user, "Output error"), outputError);
    }

    void aCalibrationIsSavedAndOpenedAndARecipeGoesOutAndBack()
    {
        const auto folder = scratchFolder();
        Driver user;
        user.open(sampleModelPath());
        user.click("optionsButton");
        chooseFile(user, "workload", "A folder of texts…", shortText().parent_path());
        user.untilPlanChanges([&] { user.click("calibrate"); });
        QVERIFY(user.text("calibrationNotes").contains("too few tokens"));
        user.withFile(folder / "mine", [&] { user.click("saveCalibration"); });
        user.waitForBanner("Wrote");
        user.untilPlanChanges([&] { user.click("removeCalibration"); });
        user.untilPlanChanges(
            [&] { user.withFile(folder / "mine.calibration", [&] { user.click("openCalibration"); }); });
        QVERIFY(user.document().plan().options.isCalibrated());

        user.assign(user.cell(user.row("blk.0.attn_q.weight"), "Q3_K"));
        const uint64_t bytes = user.downloadBytes();
        user.withFile(folder / "recipe.txt", [&] { QTest::keyClick(&user.window, Qt::Key_R, Qt::ControlModifier); });
        user.waitForBanner("Wrote the recipe");
        QVERIFY(QApplication::clipboard()->text().startsWith("llama-quantize --imatrix"));
        user.choose("preset", "Q8_0");
        user.untilPlanChanges([&] {
            user.withFile(folder / "recipe.txt",
                          [&] { QTest::keyClick(&user.window, Qt::Key_I, Qt::ControlModifier); });
        });
        QCOMPARE(user.downloadBytes(), bytes);
    }
};

TIERSCOPE_SUITE("running", RunningTest);
#include "running_test.moc"
