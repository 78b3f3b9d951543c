#include "actions/open.h"
#include "common/widgets.h"
#include "platform/output_file.h"
#include "storage/settings.h"
#include "ui/driver.h"

#include <QAccessible>
#include <QDialogButtonBox>
#include <QProcess>
#include <QSlider>
#include <QTextBrowser>

using namespace tierscope;
using namespace tierscope::testing;

class BestMixTest : public QObject {
    Q_OBJECT

    static void run(const QString& program, const QStringList& arguments)
    {
        QProcess process;
        process.start(program, arguments);
        if (!process.waitForFinished(200'000) || process.exitCode() != 0)
            throw std::runtime_error(ui::bytesOf(process.readAllStandardError()));
    }

    static void openFromStartPage(Driver& user, const std::filesystem::path& model)
    {
        user.withFile(model, [&] { user.click(std::filesystem::is_directory(model) ? "startFolder" : "startOpen"); });
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the model");
        user.settle();
    }

    static void waitForVerdict(Driver& user, const QString& part)
    {
        if (!QTest::qWaitFor([&] { return user.text("verdict").contains(part); }, 240'000))
            throw std::runtime_error(ui::utf8Of(user.text("verdict") + ' ' + user.banner()));
        user.settle();
    }

    /// The visible controls that a screen reader has no name for.
    static QStringList unnamedIn(const QWidget& window)
    {
        QStringList unnamed;
        for (QWidget* widget : window.findChildren<QWidget*>()) {
            if (widget->isVisible() && (widget->focusPolicy() & Qt::TabFocus) && !widget->focusProxy()
                && QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty())
                unnamed.append(widget->metaObject()->className() + (' ' + widget->objectName()));
        }
        return unnamed;
    }

    std::filesystem::path m_models = scratchFolder();

private slots:
    void initTestCase()
    {
        Driver::chooseLlamaOnPath();
        // Exports go beside the model.
        for (const char* name : {"small-llama", "minilm"})
            std::filesystem::copy(fixture(name), m_models / name, std::filesystem::copy_options::recursive);
    }

    void init() { Driver::forgetSettings(); }

    void aQualityIsAGoalAndThePlanRemembersItsDevice()
    {
        const auto saved = scratchFolder() / "plan.json";
        Driver user;
        openFromStartPage(user, m_models / "small-llama");
        user.choose("runsOn", "a GPU");
        user.choose("goalKind", "Quality");
        QCOMPARE(user.find<QLineEdit>("goal").text(), "0.06");
        user.setGoal("5 MB");
        user.waitForBanner("a number above 0");
        user.untilPlanChanges([&] { user.setGoal("0,002"); });
        user.waitForText("verdict", "unchecked");
        user.click("bestMix");
        waitForVerdict(user, ". It ");
        const ui::Document& document = user.document();
        QVERIFY(document.score()->damage <= 0.002 && document.score()->damage > 0.0004);
        QCOMPARE(document.plan().goal, (Goal{Goal::Kind::Quality, user.downloadBytes(), 0.002}));
        QCOMPARE(user.find<QLineEdit>("goal").text(), "0.002");
        user.click(user.row("blk.0.ffn_up.weight"));
        user.waitForText("plannedRounding", "%");

        const Plan plan = document.plan();
        user.withFile(saved, [&] { user.click("savePlanButton"); });
        Driver::waitFor([&] { return !user.window.isWindowModified(); }, "the save");
        user.open(saved);
        QCOMPARE(user.document().plan().goal, plan.goal);
        QCOMPARE(user.find<QComboBox>("runsOn").currentText(), "a GPU");
        QCOMPARE(user.find<QComboBox>("goalKind").currentText(), "Quality");
    }

    void fiveActionsGiveTheCommandLinesBytesAndTheWorkSurvivesARestart_data()
    {
        QTest::addColumn<QString>("model");
        QTest::addColumn<qulonglong>("goal");
        QTest::addColumn<QString>("pinned");
        QTest::addColumn<QString>("wide");
        QTest::newRow("safetensors") << ui::pathText(m_models / "small-llama") << 650'000ULL << "blk.0.ffn_up.weight"
                                     << "Q8_0";
        QTest::newRow("gguf") << ui::pathText(smallModel("small.gguf")) << 550'000ULL << "blk.0.ffn_up.weight"
                              << "Q8_0";
        // Wine 8 lacks functions that numpy and tokenizers call.
        if (!kIsWindows)
            QTest::newRow("onnx") << ui::pathText(m_models / "minilm") << 19'000'000ULL
                                  << "encoder.layer.1.intermediate.dense.weight" << "fp16";
    }

    void fiveActionsGiveTheCommandLinesBytesAndTheWorkSurvivesARestart()
    {
        const QFETCH(QString, model);
        const QFETCH(qulonglong, goal);
        const QFETCH(QString, pinned);
        const QFETCH(QString, wide);
        const auto folder = scratchFolder();
        const auto inBytes = [](qulonglong bytes) { return QString("%1 B").arg(bytes); };
        Plan saved;
        {
            Driver user;
            openFromStartPage(user, ui::pathOf(model));
            user.type("goal", inBytes(goal));
            user.click("bestMix");
            QVERIFY(user.text("verdict").contains(QRegularExpression("Calibrating.*Fitting.*Scoring.*left")));
            waitForVerdict(user, ". It ");
            user.click("exportButton");
            Driver::waitFor([&] { return user.find("startExport").isEnabled(); }, "the check");
            QVERIFY(user.text("exportQuality").contains(". It "));
            const QString output = user.find<QLineEdit>("exportPath").text();
            user.click("startExport");
            user.waitForText("exportMessage", "Wrote");
            QCOMPARE(unnamedIn(user.window), QStringList());
            user.click("closeExport");
            user.activate();

            const std::string fromWindow = contentsOf(ui::pathOf(output));
            QVERIFY(user.downloadBytes() <= goal && user.downloadBytes() > goal * 97 / 100);
            std::filesystem::remove(ui::pathOf(output));
            run(QCoreApplication::applicationDirPath() + "/tierscope-cli",
                {"export", model, "--fit", inBytes(goal), "--calibrate", "-o", output});
            QVERIFY(contentsOf(ui::pathOf(output)) == fromWindow);

            QCOMPARE(user.document().undoStack().count(), 1);
            user.assign(user.cell(user.row(ui::utf8Of(pinned)), qPrintable(wide)));
            user.waitForText("verdict", "over the goal");
            const Plan withPin = user.document().plan();
            user.untilPlanChanges([&] { user.setGoal(inBytes(goal * 11 / 10)); });
            QVERIFY(user.downloadBytes() <= goal * 11 / 10 && user.downloadBytes() > goal * 21 / 20);
            QCOMPARE(user.plannedTier(ui::utf8Of(pinned)), wide);
            user.click("undoButton");
            QCOMPARE(user.document().plan(), withPin);
            user.settle();
            user.untilPlanChanges([&] { user.click("verdictAction"); });
            QVERIFY(user.downloadBytes() <= goal);
            user.withFile(folder / "plan.json", [&] { user.click("savePlanButton"); });
            Driver::waitFor([&] { return !user.window.isWindowModified(); }, "the save");
            saved = user.document().plan();
            QVERIFY(user.window.close());
        }
        Driver user;
        user.click("recentFile");
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the plan");
        QCOMPARE(user.document().plan().tensors, saved.tensors);
        QCOMPARE(user.document().plan().goal.value_or(Goal()).bytes, goal);
        QVERIFY(user.document().plan().options.isCalibrated() && user.downloadBytes() <= goal);
    }

    void cancellingChangesNothingAndTheDamageIsShown()
    {
        Driver user;
        user.open(m_models / "small-llama" / "model.safetensors");
        const Plan before = user.document().plan();
        user.click("bestMix");
        user.click("verdictAction");
        QVERIFY(user.text("verdict").startsWith("Set a goal"));
        QCOMPARE(user.document().plan(), before);

        user.press(Qt::Key_B, Qt::ControlModifier);
        waitForVerdict(user, "Q4_K_M at");
        user.showTab("Compare");
        QTRY_COMPARE(user.compared(), (QStringList{"The plan", "Q4_K_M"}));
        user.choose("damageChoice", "Where it strays");
        const QStringList passages = user.find<QTextEdit>("damageView").toPlainText().split('\n').mid(1);
        const auto divergence = [](const QString& passage) { return passage.section(' ', 0, 0).toDouble(); };
        QVERIFY(passages.size() > 5 && divergence(passages.back()) > 0);
        QVERIFY(std::ranges::is_sorted(passages, std::greater(), divergence));
        user.choose("damageChoice", "A prompt, continued");
        QCOMPARE(user.find<QTextEdit>("damageView").toPlainText().count(user.find<QLineEdit>("prompt").text()), 2);
        const std::vector<ScoreRecord> scores = user.document().scores().records();
        user.type("prompt", "Once upon a time");
        QTest::keyClick(&user.find("prompt"), Qt::Key_Enter);
        Driver::waitFor([&] { return user.find<QTextEdit>("damageView").toPlainText().count("Once upon a time") == 2; },
                        "the continuations");
        QVERIFY(user.document().scores().records() == scores && user.text("verdict").contains("Q4_K_M at"));
        for (const char* tab : {"Findings", "Trade-off", "Compare", "Rules", "Download"}) {
            user.showTab(tab);
            QCOMPARE(unnamedIn(user.window), QStringList());
            QCOMPARE(user.window.size(), QSize(1366, 768));
        }
        user.click("undoButton");
        QCOMPARE(user.document().plan(), before);
    }

    void withoutARuntimeItAsksFirstAndTakesTheUsersOwn()
    {
        const QByteArray path = qgetenv("PATH");
        const std::string own = readSetting(kLlamaCppSetting);
        const auto restore = qScopeGuard([&] { qputenv("PATH", path); });
        qputenv("PATH", "");
        writeSetting(kLlamaCppSetting, "");
        Driver user;
        user.open(smallModel("alone.gguf"));
        user.type("goal", "500 kB");
        user.answerSetUp([&] { user.click("bestMix"); }, "CMake", "goOnWithout",
                         [&](QDialog& dialog) {
                             QVERIFY(!dialog.findChild<QWidget*>("setUp")->isEnabled());
                             QCOMPARE(unnamedIn(dialog), QStringList());
                         });
        waitForVerdict(user, "With llama.cpp set up");
        QVERIFY(user.downloadBytes() <= 500'000 && user.downloadBytes() > 480'000);

        const auto name = [&](const std::string& folder) {
            user.answerSetUp([&] { user.click("verdictAction"); }, "CMake", "setUp",
                             [&](QDialog& dialog) {
                                 qputenv("PATH", folder == own ? path : "");
                                 QTest::keyClicks(dialog.findChild<QLineEdit*>("llamaFolder"), ui::qs(folder));
                             });
        };
        name(scratchFolder().string());
        user.waitForBanner("holds no llama-perplexity");
        QCOMPARE(readSetting(kLlamaCppSetting), "");
        if (kIsWindows)
            QSKIP("The cross build's tests have no compiler to build the helper with.");
        name(own);
        QVERIFY(QTest::qWaitFor([&] { return user.document().plan().options.isCalibrated(); }, 240'000));
        QCOMPARE(readSetting(kLlamaCppSetting), own);
    }

    void aCalibrationThatFailsGetsNoTick()
    {
        writeSetting(kLlamaArgumentsSetting, "-ngl many");
        const auto restore = qScopeGuard([] { writeSetting(kLlamaArgumentsSetting, "-t 1"); });
        Driver user;
        user.open(smallModel("failing.gguf"));
        user.click("bestMix");
        QStringList shown;
        while (user.text("verdict").contains("→")) {
            shown.append(user.text("verdict"));
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        }
        QVERIFY(!shown.filter("Fitting").empty() && shown.filter("Calibrating ✓").empty());
        QVERIFY(user.text("verdict").contains("could not be run") && !user.document().plan().options.importance);
    }

    void aGoalThatMovesMeanwhileGetsOneWholeFit()
    {
        Driver user;
        user.open(smallModel("moved.gguf"));
        user.finishAnalysis();
        user.type("goal", "700 kB");
        user.click("bestMix");
        user.untilPlanChanges([&] { user.setGoal("500 kB"); });
        QVERIFY(QTest::qWaitFor([&] { return user.document().plan().options.isCalibrated(); }, 240'000));
        user.finishAnalysis();

        user.settle();
        QCOMPARE(user.document().plan().goal.value_or(Goal()).bytes, 500'000U);
        QVERIFY(user.downloadBytes() <= 500'000 && user.downloadBytes() > 480'000);
    }

    void theCacheIsListedClearedAndLimitedInSettings()
    {
        store::save(store::Key(store::Kind::Hub, 0), std::string(2'000'000, 'x'));
        Driver user;
        user.open(smallModel("small.gguf"));
        user.finishAnalysis();
        user.press(Qt::Key_Comma, Qt::ControlModifier);
        QTest::keyClick(&user.find("settingsPages"), Qt::Key_Right);
        user.waitForText("cacheTotal", "of at most 10");
        QCOMPARE(user.lines("cacheKinds").filter("Hub|2.00 MB").size(), 1);
        QCOMPARE(unnamedIn(user.window), QStringList());
        user.click("clearCache");
        Driver::waitFor([&] { return user.lines("cacheKinds").filter("Hub|2.00 MB").empty(); }, "the clearing");
        user.type("cache_limit", "2,5 GB");
        QTest::mouseClick(user.find<QDialogButtonBox>("settingsButtons").button(QDialogButtonBox::Save),
                          Qt::LeftButton);
        Driver::waitFor([] { return store::usage().limit == 2'500'000'000; }, "the limit");
    }

    void adviceIsShownThenTakenAndARuinousPinIsBlamed()
    {
        Driver user;
        user.open(sampleModelPath());
        user.showTab("Trade-off");
        Driver::waitFor([&] { return user.lines("advice").size() == 8; }, "the advice");
        user.finishAnalysis();
        QTest::qWait(500);
        const uint64_t bytes = user.downloadBytes();
        const double damage = user.document().damageScale().plan;
        const QStringList upgrade = user.lines("advice")[1].split('|');
        user.clickLine("advice", 1);
        QVERIFY(user.document().undoStack().count() == 0 && user.text("inspectorTitle").startsWith(upgrade[0]));
        user.untilPlanChanges([&] { user.click("assignViewed"); });
        QCOMPARE("→ " + user.plannedTier(ui::utf8Of(upgrade[0]) + ".weight"), upgrade[1]);
        QVERIFY(user.downloadBytes() > bytes);
        QTRY_VERIFY(user.document().damageScale().plan < damage);

        user.assign(user.cell(user.row("token_embd.weight"), "ternary"));
        user.waitForBanner("damage");
        user.click("undoButton");
        QCOMPARE(user.banner(), "");
        user.click("redoButton");
        user.waitForText("damageBasis", "The curve is raised by");
        user.click("unpinAll");
        Driver::waitFor([&] { return user.plannedTier("token_embd.weight") != "ternary"; }, "the refit");
    }

    void aLadderIsWrittenFromTheExportDialog()
    {
        const auto folder = scratchFolder();
        Driver user;
        user.open(smallModel("small.gguf"));
        user.click("exportButton");
        QTest::keyClick(&user.find("exportKind"), Qt::Key_Right);
        user.type("ladderSizes", "q4_k_m 0,5 MB");
        user.type("ladderFolder", ui::pathText(folder));
        user.click("startLadder");
        QVERIFY(QTest::qWaitFor([&] { return user.find("startLadder").isEnabled(); }, 200'000));
        QVERIFY2(user.text("ladderMessage").contains("small-Q4_K_M.gguf"), qPrintable(user.text("ladderMessage")));
        QCOMPARE(user.text("ladderMessage").count("kB, KL divergence"), 2);
        QVERIFY(user.text("ladderMessage").contains("from a quick measurement"));
        QVERIFY(contentsOf(folder / "ladder.svg").find("500") != std::string::npos);

        writeWholeFile(folder / "README.md", "Mine");
        user.click("startLadder");
        user.waitForText("ladderMessage", "has changed since the ladder wrote it");
        QVERIFY(!user.text("ladderMessage").contains("--force") && contentsOf(folder / "README.md") == "Mine");
        user.click("startLadder");
        user.waitForText("ladderMessage", "Wrote a README");
    }

    void theReleasesLayoutStillLoads()
    {
        const QSettings released(TIERSCOPE_SAMPLES "/settings-b47345c.conf", QSettings::IniFormat);
        for (const QString& key : released.allKeys())
            QSettings().setValue(key, released.value(key));
        Driver user;
        user.open(smallModel("small.gguf"));
        QVERIFY(user.find("optionsDock").isVisible() && user.find("goal").isVisible());
        QVERIFY(user.find("verdict").mapTo(&user.window, QPoint()).y()
                > user.find("goal").mapTo(&user.window, QPoint()).y());
        user.matrix();
        QCOMPARE(user.find<QComboBox>("figure").currentIndex(), 2);
        QCOMPARE(user.find<QComboBox>("grouping").currentText(), "Flat");
    }
};

TIERSCOPE_SUITE("best_mix", BestMixTest);
#include "best_mix_test.moc"
