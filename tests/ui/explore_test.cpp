#include "actions/open.h"
#include "base/text.h"
#include "export/exporter.h"
#include "platform/output_file.h"
#include "storage/settings.h"
#include "ui/driver.h"

#include <QDesktopServices>
#include <QProcess>
#include <QTextBrowser>
#include <QTreeWidget>

#include <numeric>

using namespace tierscope;
using namespace tierscope::testing;

class ExploreTest : public QObject {
    Q_OBJECT

    static void openEstimated(Driver& user, const std::filesystem::path& model)
    {
        user.window.open(ui::pathText(model));
        Driver::waitFor(
            [&] { return user.window.document() && user.document().stage() != AnalysisUpdate::Stage::Estimating; },
            "the estimates");
        user.settle();
    }

    static void waitForFindings(Driver& user)
    {
        Driver::waitFor(
            [&] {
                return !user.lines("findings").empty() && user.text("findingsCaption").startsWith("By")
                    && !user.text("findingsCaption").contains("yet");
            },
            "the findings");
    }

    static QStringList neighbours(Driver& user)
    {
        QStringList names;
        for (const QWidget* card : user.window.findChildren<QWidget*>("graphNeighbour"))
            names.append(card->accessibleName() + '|' + card->accessibleDescription().section(" · ", 0, 0));
        return names;
    }

    static void walkTo(Driver& user, const QString& type)
    {
        const QList<QWidget*> cards = user.window.findChildren<QWidget*>("graphNeighbour");
        QTest::mouseClick(*std::ranges::find(cards, type, &QWidget::accessibleName), Qt::LeftButton);
        Driver::waitFor([&] { return user.window.findChild<QWidget*>("graphNode")->accessibleName() == type; },
                        "the walk");
    }

    QList<QUrl> m_opened;

public slots:
    void openUrl(const QUrl& url) { m_opened.append(url); }

private slots:
    void initTestCase() { Driver::chooseLlamaOnPath(); }
    void init() { Driver::forgetSettings(); }

    void fourQuestionsTakeThreeActionsEach_data()
    {
        QTest::addColumn<QString>("model");
        QTest::addColumn<QString>("first");
        QTest::addColumn<QString>("last");
        QTest::addColumn<int>("count");
        QTest::addColumn<QString>("narrow");
        QTest::addColumn<QString>("preset");
        QTest::newRow("dense") << "gpt2-F16.gguf" << "blk.4.ffn_up.weight" << "blk.7.ffn_down.weight" << 8 << "Q3_K"
                               << "Q8_0";
        QTest::newRow("mixture") << "small-mixture" << "blk.1.ffn_gate_exps.weight" << "blk.1.ffn_down_exps.weight" << 3
                                 << "Q3_K" << "Q8_0";
        // ONNX has no tier of 3 bits.
        QTest::newRow("encoder") << "minilm" << "encoder.layer.2.intermediate.dense.weight"
                                 << "encoder.layer.3.output.dense.weight" << 4 << "nvfp4" << "q8";
        QTest::newRow("speech") << "whisper" << "encoder.layers.1.fc1.weight" << "encoder.layers.2.fc2.weight" << 4
                                << "nvfp4" << "q8";
    }

    void fourQuestionsTakeThreeActionsEach()
    {
        const QFETCH(QString, model);
        const QFETCH(QString, first);
        const QFETCH(QString, last);
        const QFETCH(int, count);
        const QFETCH(QString, narrow);
        const QFETCH(QString, preset);
        Driver user;
        openEstimated(user, fixture(qPrintable(model)));
        ui::Document& document = user.document();
        const Plan opened = document.plan();
        QCOMPARE(std::ssize(user.overview().grid().cells),
                 std::ranges::count_if(document.model().tensors(), &Tensor::isAdjustable));

        // Which tensor is the most fragile at 4 bits?
        waitForFindings(user);
        QCOMPARE(user.lines("findings").size(), 10);
        user.clickLine("findings", 0);
        const Tier* four = document.viewedTier();
        QVERIFY(four && four->nominalBits() > 4 && four->nominalBits() < 5);
        const auto damageOf = [&](size_t tensor) {
            return document.tensor(tensor).isAdjustable()
                ? std::fmax(ui::totalsOf(document, {&tensor, 1}, four).value(ui::Figure::Damage), 0)
                : 0;
        };
        const size_t worst = std::ranges::max(document.readingOrder(), {}, damageOf);
        QCOMPARE(user.text("inspectorTitle"), ui::qs(document.tensor(worst).label));

        // What does ternary make of it?
        user.click("view ternary");
        QCOMPARE(user.text("viewedTier"), "ternary");
        QCOMPARE(user.text("inspectorTitle"), ui::qs(document.tensor(worst).label));
        QVERIFY(user.text("overviewCaption").contains(QRegularExpression(R"(at ternary, with \d\d% zeros)")));
        Driver::waitFor([&] { return user.find("histogram").accessibleDescription().isEmpty(); }, "the histogram");
        QVERIFY(document.plan() == opened && document.undoStack().count() == 0);

        // Fewer bits for the middle layers' MLP.
        Driver::drag(user.overview(), user.placeOf(ui::utf8Of(first)), user.placeOf(ui::utf8Of(last)));
        user.click(qPrintable("view " + narrow));
        user.press(Qt::Key_Enter);
        QCOMPARE(document.selection().size(), static_cast<size_t>(count));
        for (size_t index = 0; index < opened.tensors.size(); ++index) {
            const bool isSelected = std::ranges::count(document.selection(), index) > 0;
            QVERIFY(!isSelected || covers(Role::AllMlp, document.tensor(index).role));
            QCOMPARE(document.plan().tensors[index].tier,
                     isSelected ? user.tier(qPrintable(narrow)) : opened.tensors[index].tier);
        }

        // Which of two mixes is better?
        user.showTab("Compare");
        user.waitForText("comparisonVerdict", "Score them");
        user.waitForText("overviewCaption", QString(": %1 of ").arg(count));
        user.fromMenu(preset, [&] { user.click("addMix"); });
        user.waitForText("comparisonVerdict", preset + " should be more faithful than the plan");
        user.showTab("Findings");
        QCOMPARE(user.find<QComboBox>("overviewFigure").currentText(), "Predicted damage");
    }

    void labelsAndKeysSelectAndOnlyAssigningChangesThePlan()
    {
        Driver user;
        openEstimated(user, sampleModelPath());
        ui::HeatMap& map = user.overview();
        QCOMPARE(map.grid().rows[2], "attn_v");
        QTest::mouseClick(&map, Qt::LeftButton, {}, map.labelOfRow(2).center());
        QCOMPARE(user.selectedLabels().filter("attn_v").size(), 6);
        QTest::mouseClick(&map, Qt::LeftButton, {}, map.labelOf(map.grid().layers[0]).center());
        QVERIFY(user.selectedLabels().size() == 7 && user.selectedLabels().filter("blk.0.").size() == 7);
        QTest::mouseClick(&map, Qt::LeftButton, Qt::ControlModifier, user.placeOf("blk.0.attn_q.weight"));
        QCOMPARE(user.selectedLabels().size(), 6);
        QTest::mouseClick(&map, Qt::LeftButton, {}, user.placeOf("blk.2.attn_q.weight"));
        user.press(Qt::Key_Down);
        user.press(Qt::Key_Right, Qt::ShiftModifier);
        QCOMPARE(user.selectedLabels(), (QStringList{"blk.2.attn_k.weight", "blk.3.attn_k.weight"}));
        QVERIFY(user.matrix().selectionModel()->isSelected(user.row("blk.3.attn_k.weight")));

        user.click(user.cell(user.row("blk.3.attn_k.weight"), "Q2_K"));
        QVERIFY(user.text("plannedTier") == "Plan: Q4_K" && user.text("viewedTier") == "Q2_K");
        QCOMPARE(user.document().undoStack().count(), 0);
        user.click("assignViewed");
        QVERIFY(user.plannedTier("blk.2.attn_k.weight") == "Q2_K" && user.plannedTier("blk.3.attn_k.weight") == "Q2_K");

        Driver::doubleClick(user.overview(), user.placeOf("blk.5.ffn_up.weight"));
        QCOMPARE(user.plannedTier("blk.5.ffn_up.weight"), "Q2_K");
        user.type("filter", "ffn_gate");
        QTest::keyClick(&user.find("filter"), Qt::Key_Enter);
        user.press(Qt::Key_A, Qt::ControlModifier);
        user.press(Qt::Key_1);
        QCOMPARE(std::ranges::count(user.document().plan().tensors, user.tier("Q8_0"), &Assignment::tier), 6);
    }

    void columnsSuitTheModelAndShowThePlansTiers()
    {
        Driver user;
        openEstimated(user, fixture("smollm2-F16.gguf"));
        const auto columns = [&] {
            QStringList names;
            for (const Tier* tier : user.matrix().matrix().tiers())
                names.append(ui::qs(tier->name));
            return names.join(' ');
        };
        QCOMPARE(columns(), "Q8_0 Q6_K Q5_1 Q5_0 Q4_1 Q4_K IQ4_NL Q4_0 ternary");
        waitForFindings(user);
        QVERIFY(user.lines("findings").front().startsWith("token_embd|")
                && user.lines("findings").front().contains("tied head"));
        user.choose("preset", "Q8_0");
        QTRY_COMPARE(columns(), "Q8_0 Q5_1 Q5_0 Q4_1 IQ4_NL Q4_0 ternary");

        user.choose("grouping", "Flat");
        const int zeros = user.matrix().matrix().columnOf(user.tier("ternary")) + 1;
        user.clickHeader(zeros);
        const auto zerosIn = [&](int row) {
            return user.matrix().model()->index(row, zeros).data().toString().chopped(1).toInt();
        };
        QVERIFY(zerosIn(0) > 40 && zerosIn(0) > zerosIn(100) && zerosIn(100) > zerosIn(210));
        user.clickHeader(zeros - 1);
        QVERIFY(user.matrix().model()->index(0, zeros - 1).data().toDouble()
                > 5 * user.matrix().model()->index(200, zeros - 1).data().toDouble());
    }

    void aMixtureOpensIntoItsExperts()
    {
        Driver user;
        openEstimated(user, fixture("small-mixture"));
        waitForFindings(user);
        user.click("showExperts");
        QVERIFY(user.text("expertCaption").contains("one tensor of one type"));
        QVERIFY(user.find("expertShares").accessibleDescription().startsWith("Calibrate"));
        auto& errors = user.find<ui::HeatMap>("expertErrors");
        auto& shares = user.find<ui::HeatMap>("expertShares");
        const auto figures = [](const ui::HeatMap& map) {
            std::vector<double> all;
            all.reserve(map.grid().cells.size());
            for (size_t cell = 0; cell < map.grid().cells.size(); ++cell)
                all.push_back(map.textOf(cell).remove('%').toDouble());
            return all;
        };
        Driver::waitFor([&] { return std::ranges::min(figures(errors)) > 0; }, "the experts' errors");
        const std::vector<double> found = figures(errors);
        QCOMPARE(found.size(), 16U);
        QCOMPARE(std::ranges::max_element(found) - found.begin(), 8 + 5);
        QTest::mouseClick(&errors, Qt::LeftButton, {}, errors.rectOf(8 + 5).center());
        QCOMPARE(user.selectedLabels().filter(QRegularExpression("^blk.1.*_exps")).size(), 3);

        QVERIFY(!user.window.findChild<QWidget*>("inputProfile")->isVisible());
        user.click("optionsButton");
        user.untilPlanChanges([&] { user.click("calibrate"); });
        const std::vector<double> tokens = figures(shares);
        QVERIFY(std::abs(std::accumulate(tokens.begin(), tokens.begin() + 8, 0.0) - 100) < 3);
        Driver::waitFor([&] { return user.find("inputProfile").accessibleDescription().isEmpty(); }, "the inputs");

        user.matrix();
        user.type("filter", "router");
        QTest::keyClick(&user.find("filter"), Qt::Key_Enter);
        QVERIFY(user.row("blk.0.ffn_gate_inp.weight").isValid());
        user.showTab("Rules");
        user.addRule("mlp", "0", "Q8_0");
        user.addRule("all attention", "", "Q6_K");
        QCOMPARE(user.lines("rules"), (QStringList{"all MLP|0|Q8_0|3 tensors", "all attention|all|Q6_K|8 tensors"}));
    }

    void theModelIsSummedUpAndItsGraphIsWalked()
    {
        Driver user;
        openEstimated(user, fixture("whisper"));
        QCOMPARE(user.overview().grid().stacks.size(), 2U);
        user.click("inspectModel");
        QStringList facts;
        for (const QLabel* fact : user.window.findChildren<QLabel*>("modelFact"))
            facts.append(fact->accessibleName() + ": " + fact->text());
        for (const char* wanted : {"Architecture: whisper", "Context: 448 tokens", "Vocabulary: 51,865 tokens",
                                   "Inputs: input_features", "Outputs: logits", "Layers: 4 in .*, 4 in"})
            QVERIFY2(facts.filter(QRegularExpression(wanted)).size() == 1, qPrintable(facts.join('\n')));
        auto& tree = user.find<QTreeWidget>("structure");
        QTreeWidgetItem* encoder = tree.findItems("encoder", Qt::MatchRecursive).value(0);
        QVERIFY(encoder);
        tree.scrollToItem(encoder);
        QTest::mouseClick(tree.viewport(), Qt::LeftButton, {}, tree.visualItemRect(encoder).center());
        QVERIFY(user.selectedLabels().size() > 24
                && user.selectedLabels().filter(QRegularExpression("^encoder")) == user.selectedLabels());
        user.press(Qt::Key_Delete);
        QTRY_COMPARE(encoder->text(2), "0%");

        QCOMPARE(encoder->text(1), "32.8 MB");

        QTest::mouseClick(&user.overview(), Qt::LeftButton, {}, user.placeOf("encoder.layers.1.fc1.weight"));
        user.click("inspectGraph");
        Driver::waitFor([&] { return user.window.findChild<QWidget*>("graphNode") != nullptr; }, "the graph");
        QCOMPARE(user.window.findChild<QWidget*>("graphNode")->accessibleName(), "MatMul");
        QVERIFY2(neighbours(user).size() == 3 && neighbours(user)[1] == "encoder.layers.1.fc1.weight|384 × 1536"
                     && neighbours(user)[0].endsWith("× 384") && neighbours(user)[2].endsWith("× 1536"),
                 qPrintable(neighbours(user).join(' ')));
        QTest::mouseClick(user.window.findChildren<QWidget*>("graphNeighbour").back(), Qt::LeftButton);
        QTRY_COMPARE(user.window.findChild<QWidget*>("graphNode")->accessibleName(), "Add");
        QVERIFY(!neighbours(user).filter("fc1.bias|1536").empty());
        walkTo(user, "MatMul");
        QCOMPARE(user.selectedLabels(), QStringList{"encoder.layers.1.fc1.weight"});
    }

    void scoresAreSavedAndMarkedWhenOutdated()
    {
        const auto model = smallModel("scored.gguf");
        const auto folder = model.parent_path();
        const auto exportAs = [&](const char* preset) {
            const ModelPtr source = openModel(model);
            Plan plan;
            applyPreset(*source, presetNamed(*source, preset), plan);
            exportModel(*source, plan, previewOf(*source, plan, folder / "theirs.gguf"), true, {});
        };
        const auto reopen = [&](Driver& user) {
            user.open(folder / "plan.json");
            user.showTab("Compare");
            user.chooseMix("Q4_K_M" + QString(user.document().score() ? "" : " (outdated)"));
            return user.compared();
        };
        exportAs("Q8_0");
        QString verdict;
        {
            Driver user;
            user.open(model);
            user.choose("preset", "Q2_K");
            user.showTab("Compare");
            user.compareFile(folder / "theirs.gguf");
            user.chooseMix("theirs.gguf");
            user.click("runPlan");
            user.waitForText("comparisonVerdict",
                             "theirs.gguf is more faithful than the plan, with a KL divergence of");
            verdict = user.text("verdict");
            QVERIFY(verdict.contains("higher than Q4_K_M"));
            user.withFile(folder / "plan.json", [&] { user.click("savePlanButton"); });
            Driver::waitFor([&] { return !user.window.isWindowModified(); }, "the save");
        }
        {
            Driver user;
            QCOMPARE(reopen(user), (QStringList{"The plan", "Q4_K_M", "theirs.gguf"}));
            QCOMPARE(user.text("verdict"), verdict);
            user.chooseMix("theirs.gguf", Qt::ControlModifier);
            user.waitForText("comparisonVerdict", "theirs.gguf is more faithful than Q4_K_M");
            user.choose("preset", "Q6_K");
            user.chooseMix("The plan (outdated)");
            QVERIFY(!user.text("verdict").contains("KL"));
        }
        exportAs("Q3_K_M");
        {
            Driver user;
            QCOMPARE(reopen(user), (QStringList{"The plan", "Q4_K_M", "theirs.gguf (outdated)"}));
        }
        // The same names and shapes with other weights, as a fine-tune has.
        std::string bytes = contentsOf(model);
        std::reverse(reinterpret_cast<uint16_t*>(&bytes[bytes.size() - 140'000]),
                     reinterpret_cast<uint16_t*>(&bytes[bytes.size() - 4'000]));
        writeWholeFile(model, bytes);
        Driver user;
        QCOMPARE(reopen(user).filter("(outdated)").size(), 3);
    }

    void anExportIsShownInItsFolderAndAddedToOllama()
    {
        if (kIsWindows)
            QSKIP("The cross build's tests have no Ollama for Windows.");
        const auto folder = scratchFolder();
        const QByteArray address =
            "127.0.0.1:" + QByteArray::number(20'000 + QCoreApplication::applicationPid() % 10'000);
        QProcessEnvironment own = QProcessEnvironment::systemEnvironment();
        for (const auto& [name, value] : {std::pair("OLLAMA_HOST", QString(address)),
                                          {"OLLAMA_MODELS", ui::pathText(folder / "store")},
                                          {"HOME", ui::pathText(folder)},
                                          {"OLLAMA_NO_CLOUD", "1"}})
            own.insert(name, value);
        qputenv("OLLAMA_HOST", address);
        QDesktopServices::setUrlHandler("file", this, "openUrl");
        Driver user;
        user.open(smallModel("small.gguf"));
        const auto exportAndAdd = [&] {
            user.startExport(folder / "My mix #1.gguf");
            user.click("startExport");
            user.waitForText("exportMessage", "Wrote");
            user.click("addToOllama");
        };
        exportAndAdd();
        user.click("showInFolder");
        QCOMPARE(m_opened, QList{QUrl::fromLocalFile(ui::pathText(folder))});
        user.waitForText("exportMessage", "Ollama did not take it");

        QProcess server;
        server.setProcessEnvironment(own);
        server.setStandardOutputFile(QProcess::nullDevice());
        server.setStandardErrorFile(QProcess::nullDevice());
        server.start("ollama", {"serve"});
        const auto stop = qScopeGuard([&] {
            server.terminate();
            server.waitForFinished();
        });
        const auto listed = [] {
            QProcess client;
            client.start("ollama", {"list"});
            client.waitForFinished();
            return QString(client.readAllStandardOutput());
        };
        Driver::waitFor([&] { return listed().contains("NAME"); }, "Ollama");
        user.click("addToOllama");
        user.waitForText("exportMessage", "Ollama has it as my_mix__1.");
        user.click("closeExport");
        user.activate();
        exportAndAdd();
        user.waitForText("exportMessage", "Ollama has it as my_mix__1-2.");
        QCOMPARE(listed().count("my_mix__1"), 2);
    }

    void theWindowFitsASmallScreenInEveryState()
    {
        QStringList recent;
        for (int number = 0; number < 8; ++number)
            recent.append(QString("/a long way down/%1/model.gguf").arg(QString(80, QChar('a' + number))));
        QSettings().setValue("recentFiles", recent);
        Driver user;
        QStringList tooLarge;
        const auto check = [&](const QString& state) {
            QTest::qWait(20);
            if (const QSize least = user.window.minimumSizeHint(); least.width() > 1280 || least.height() > 720)
                tooLarge.append(QString("%1: %2 x %3").arg(state).arg(least.width()).arg(least.height()));
        };
        check("start");
        for (const char* model : {"small-mixture", "whisper"}) {
            user.window.open(ui::pathText(fixture(model)));
            Driver::waitFor([&] { return user.window.windowTitle().contains(model); }, model);
            user.settle();
            if (!user.window.findChild<QWidget*>("optionsDock")->isVisible())
                user.click("optionsButton");
            user.choose("goalKind", model == std::string_view("whisper") ? "Memory" : "GPU");
            emit user.document().failed(QString("A long failure. ").repeated(12) + "\nAnd another line.\nAnd a third.");
            for (const char* tab : {"Findings", "Trade-off", "Compare", "Rules", "Download"}) {
                user.showTab(tab);
                user.matrix();
                check(QString("%1, %2, matrix").arg(model, tab));
                user.overview();
                check(QString("%1, %2, overview").arg(model, tab));
            }
        }
        QCOMPARE(tooLarge, QStringList());
        user.click("optionsButton");
        for (const char* kind : {"Memory", "File size"}) {
            user.choose("goalKind", kind);
            user.window.resize(1, 1);
            QTest::qWait(100);
            for (const char* name : {"goal", "bestMix", "exportButton"})
                QCOMPARE(user.find(name).visibleRegion().boundingRect(), user.find(name).rect());
        }
    }

    void theManualOpensAndItsLinksLead()
    {
        Driver user;
        QTest::keyClick(&user.window, Qt::Key_F1, Qt::ShiftModifier);
        auto& page = user.find<QTextBrowser>("manualText");
        QVERIFY(page.toPlainText().startsWith("From a model to a mix"));
        // All but the developers' page.
        QCOMPARE(user.lines("manualPages").size(),
                 QDir(TIERSCOPE_SAMPLES "/../../docs").entryList({"*.md"}).size() - 1);
        page.setFocus();
        QTest::keyClick(&page, Qt::Key_Tab);
        QTest::keyClick(&page, Qt::Key_Return);
        QVERIFY(page.toPlainText().startsWith("Hugging Face"));
    }
};

TIERSCOPE_SUITE("explore", ExploreTest);

#include "explore_test.moc"
