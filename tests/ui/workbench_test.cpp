#include "actions/open.h"
#include "base/text.h"
#include "export/exporter.h"
#include "platform/local_file.h"
#include "platform/system.h"
#include "ui/driver.h"

#include <QClipboard>
#include <QMimeData>

using namespace tierscope;
using namespace tierscope::testing;

class WorkbenchTest : public QObject {
    Q_OBJECT

    /// Leaves the five tensors with the most error at Q4_K selected.
    static QStringList findFiveWorst(Driver& user)
    {
        user.open(fixture("gpt2-F16.gguf"));
        user.finishAnalysis();
        user.matrix();
        user.choose("grouping", "Flat");
        user.clickHeader(user.matrix().matrix().columnOf(user.tier("Q4_K")));
        user.click(user.matrix().model()->index(0, 0));
        for (int more = 0; more < 4; ++more)
            user.press(Qt::Key_Down, Qt::ShiftModifier);
        QStringList labels;
        for (const size_t tensor : user.document().selection())
            labels.append(ui::qs(user.document().tensor(tensor).label));
        return labels;
    }

    static std::filesystem::path exportedMix(const std::filesystem::path& source, const char* setting)
    {
        const ModelPtr model = openModel(source);
        Plan plan;
        applyPreset(*model, presetNamed(*model, "Q4_0"), plan);
        applySetting(*model, setting, plan);
        auto path = scratchFolder() / "theirs.gguf";
        exportModel(*model, plan, previewOf(*model, plan, path), false, {});
        return path;
    }

    static void openSample(Driver& user)
    {
        user.open(sampleModelPath());
        user.finishAnalysis();
        user.matrix();
    }

private slots:
    void aFileFromTheFinderOpensOnceNoDialogIsUp()
    {
        Driver user;
        QFileOpenEvent event(ui::pathText(smallModel("found.gguf")));
        user.answer<QDialog>([&] { user.press(Qt::Key_Comma, Qt::ControlModifier); },
                             [&](QDialog& settings) {
                                 QApplication::sendEvent(qApp, &event);
                                 QVERIFY(!QTest::qWaitFor([&] { return user.window.document() != nullptr; }, 300));
                                 QTest::keyClick(&settings, Qt::Key_Escape);
                             });
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the model");
        QVERIFY(user.document().model().source().path().filename() == "found.gguf");
    }

    void init() { Driver::forgetSettings(); }

    void clicksOnPlotsViewAndZoom()
    {
        Driver user;
        user.open(sampleModelPath());
        user.finishAnalysis();
        const auto sweep = [](QWidget& plot, int x, const std::function<bool()>& isDone) {
            QTest::qWait(200);
            for (int y = 0; y < plot.height() && !isDone(); y += 5)
                QTest::mouseClick(&plot, Qt::LeftButton, {}, {x, y});
            return isDone();
        };
        QWidget& errors = user.find("errorPlot");
        QVERIFY(sweep(errors, errors.width() / 4, [&] { return user.document().viewedTier() != user.tier("Q4_K"); }));
        QCOMPARE(user.document().undoStack().count(), 0);

        QWidget& map = user.find("tensorMap");
        Driver::waitFor([&] { return map.accessibleDescription().isEmpty(); }, "the map");
        QTest::qWait(500);
        const QImage whole = map.grab().toImage();
        const QPointF centre = map.rect().center();
        QWheelEvent wheel(centre, map.mapToGlobal(centre), {}, {0, 600}, {}, {}, Qt::NoScrollPhase, false);
        QApplication::sendEvent(&map, &wheel);
        Driver::waitFor([&] { return map.grab().toImage() != whole; }, "the zoom");
        QTest::mouseDClick(&map, Qt::LeftButton);
        Driver::waitFor([&] { return map.grab().toImage() == whole; }, "the whole map");
    }

    void journeyFindsTheWorstLayersAndSeesWhy()
    {
        Driver user;
        const QStringList worst = findFiveWorst(user);
        QCOMPARE(worst.size(), 5);
        QCOMPARE(worst.front(), "blk.11.ffn_down.weight");
        QVERIFY(worst.contains("blk.0.attn_qkv.weight"));
        const auto errorOf = [&](size_t tensor) {
            return ui::totalsOf(user.document(), {&tensor, 1}, user.tier("Q4_K")).value(ui::Figure::Mse);
        };
        const double fifth = errorOf(user.document().selection().back());
        QCOMPARE(std::ranges::count_if(user.document().readingOrder(),
                                       [&](size_t tensor) { return errorOf(tensor) >= fifth; }),
                 5);

        user.click(user.row("blk.0.attn_qkv.weight"));
        QCOMPARE(user.text("inspectorTitle"), "blk.0.attn_qkv.weight");
        user.waitForText("insight", "coarsens the block");
        user.click(user.row("blk.2.ffn_down.weight"));
        user.waitForText("insight", "162σ outlier");
        for (const char* plot : {"errorPlot", "histogram", "tensorMap", "errorProfile"})
            QTRY_COMPARE(user.find(plot).accessibleDescription(), "");
    }

    void journeyKeepsTheWorstAt8BitsAndExports()
    {
        Driver user;
        const QStringList worst = findFiveWorst(user);
        user.press(Qt::Key_A, Qt::ControlModifier);
        user.press(Qt::Key_4);
        user.click(user.matrix().model()->index(0, 0));
        user.click(user.matrix().model()->index(4, 0), Qt::ShiftModifier);
        for (int step = 0; step < ui::MatrixModel::FirstTierColumn; ++step)
            user.press(Qt::Key_Right);
        user.press(Qt::Key_Enter);
        const auto path = scratchFolder() / "out.gguf";
        user.exportTo(path);
        QCOMPARE(std::filesystem::file_size(path), user.downloadBytes());
        const ModelPtr exported = openModel(path);
        for (const Tensor& tensor : exported->tensors()) {
            if (tensor.isAdjustable())
                QCOMPARE(tensor.type, worst.contains(ui::qs(tensor.label)) ? "Q8_0" : "Q4_K");
        }
    }

    void journeyAdoptsAMixChangesItAndFindsItAfterARestart()
    {
        const auto theirs = exportedMix(fixture("smollm2-F16.gguf"), "blk.3.*=Q5_1");
        const auto path = scratchFolder() / "plan.json";
        Plan plan;
        std::vector<Snapshot> snapshots;
        {
            Driver user;
            user.open(fixture("smollm2-F16.gguf"));
            user.showTab("Compare");
            user.compareFile(theirs);
            Driver::waitFor(
                [&] {
                    return user.compared().contains("theirs.gguf") && user.lines("differences").filter("…").empty();
                },
                "the real errors");
            QCOMPARE(user.lines("differences").size(), 211);
            QCOMPARE(
                user.lines("differences").filter(QRegularExpression(R"(^blk.3.attn_q\|Q5_1\|Q5_0\|\d.\de-\d$)")).size(),
                1);
            user.clickLine("differences", 2);
            QCOMPARE(user.text("inspectorTitle"), "blk.0.attn_k.weight");
            user.click("adoptMix");
            QCOMPARE(user.downloadBytes(), std::filesystem::file_size(theirs));

            user.takeSnapshot("<b>Theirs");
            user.click(user.row("blk.0.ffn_down.weight"));
            user.press(Qt::Key_1);
            user.waitForText("comparisonVerdict", "<b>Theirs");
            Driver::waitFor(
                [&] {
                    return user.window.findChild<QWidget*>("differences")->isVisible()
                        && user.lines("differences").size() == 1;
                },
                "the difference");
            QCOMPARE(user.lines("differences"), QStringList{"blk.0.ffn_down|Q4_0|Q8_0"});
            user.showTab("Rules");
            user.addRule("attention value", "1-2", "Q8_0");
            user.withFile(path, [&] { QTest::keyClick(&user.window, Qt::Key_S, Qt::ControlModifier); });
            QTRY_VERIFY(!user.window.isWindowModified());
            plan = user.document().plan();
            snapshots = user.document().snapshots();
            QVERIFY(user.window.close());
        }
        Driver user;
        user.open(path);
        QCOMPARE(user.document().plan(), plan);
        QCOMPARE(user.document().snapshots(), snapshots);
        QCOMPARE(user.plannedTier("blk.2.attn_v.weight"), "Q8_0");
        user.showTab("Compare");
        user.chooseMix("<b>Theirs");
        user.click("adoptMix");
        QCOMPARE(user.downloadBytes(), std::filesystem::file_size(theirs));
        user.click("removeMix");
        QCOMPARE(user.document().snapshots().size(), 1U);
        user.click("undoButton");
        QCOMPARE(user.document().snapshots(), snapshots);
    }

    void rulesApplyInOrderAndSparePins()
    {
        Driver user;
        openSample(user);
        user.click(user.row("blk.1.ffn_up.weight"));
        user.press(Qt::Key_P);
        user.showTab("Rules");
        user.addRule("*ffn_*", "", "Q8_0");
        user.addRule("MLP up", "0-2", "Q2_K");
        const auto upTiers = [&] {
            return QStringList{user.plannedTier("blk.0.ffn_up.weight"), user.plannedTier("blk.1.ffn_up.weight"),
                               user.plannedTier("blk.3.ffn_up.weight")};
        };
        QCOMPARE(upTiers(), (QStringList{"Q2_K", "Q4_K", "Q8_0"}));
        QVERIFY(user.lines("rules")[0].startsWith("*ffn_*|all|Q8_0|15 tensors. Skipped 3:"));
        QCOMPARE(user.document().selection().size(), 2U);
        user.click("raiseRule");
        QCOMPARE(upTiers(), (QStringList{"Q8_0", "Q4_K", "Q8_0"}));
        user.clickLine("rules", 1);
        user.click("removeRule");
        QCOMPARE(upTiers(), (QStringList{"Q2_K", "Q4_K", "Q4_K"}));
        user.click("undoButton");
        QCOMPARE(user.lines("rules").size(), 2);
    }

    void keysAndMenuStepAssignAndCopy()
    {
        Driver user;
        openSample(user);
        const char* name = "blk.2.ffn_up.weight";
        user.click(user.row(name));
        user.press(Qt::Key_Minus);
        QCOMPARE(user.plannedTier(name), "IQ4_XS");
        user.press(Qt::Key_Plus);
        user.press(Qt::Key_Plus);
        QCOMPARE(user.plannedTier(name), "Q5_K");
        user.fromMenu("Leave alone",
                      [&] { Driver::rightClick(*user.matrix().viewport(), user.centreOf(user.row(name))); });
        QCOMPARE(user.plannedTier(name), "F16");
        user.choose("figure", "Bytes");
        user.click(user.row(name));
        user.press(Qt::Key_C, Qt::ControlModifier);
        QVERIFY(QGuiApplication::clipboard()->text().section('\n', 1).startsWith(
            "blk.2.ffn_up.weight\t768 × 256\tF16\t393216\t208896\t"));

        QTest::mouseMove(user.matrix().viewport(), user.centreOf(user.cell(user.row(name), "Q8_0")));
        user.waitForText("downloadSaving", "Q8_0: ");
        QVERIFY(user.text("downloadSaving").endsWith("−184.3 kB"));
        QTRY_VERIFY(user.text("planDamage").contains(QRegularExpression(R"(× Q4_K_M's, \+[\d.]+%$)")));
    }

    void filtersNarrowTheMatrixAndItsEdits()
    {
        Driver user;
        openSample(user);
        user.choose("grouping", "Flat");
        const auto count = [&](const QString& pattern) {
            user.type("filter", pattern);
            QTest::keyClick(&user.find("filter"), Qt::Key_Enter);
            return user.matrix().model()->rowCount();
        };
        QCOMPARE(count("FFN"), 18);
        QCOMPARE(count("blk.[01].attn_?.weight"), 6);
        QCOMPARE(count("mlp down"), 6);
        user.fromMenu("Regular expression", [&] { user.click("filterMenu"); });
        QCOMPARE(count("("), 44);
        QVERIFY(user.text("bannerText").contains("not a valid regular expression"));
        QCOMPARE(count("^blk.[45]"), 14);
        user.fromMenu("Attention key", [&] { user.click("filterMenu"); });
        user.matrix().setFocus();
        user.press(Qt::Key_A, Qt::ControlModifier);
        user.press(Qt::Key_1);
        QCOMPARE(std::ranges::count(user.document().plan().tensors, user.tier("Q8_0"), &Assignment::tier), 2);
        user.fromMenu("MXFP4", [&] { user.click("tierMenu"); });
        QVERIFY(user.cell(user.row("blk.4.attn_k.weight"), "MXFP4").data().toString().toDouble() > 0);
    }

    void theDownloadAndTheMetadataAreListed()
    {
        Driver user;
        openSample(user);
        user.showTab("Download");
        QTRY_COMPARE(user.lines("presetSizes").size(), std::ssize(user.document().model().target().presets()));
        QVERIFY(user.lines("presetSizes").contains("Q4_K_M|" + user.text("downloadSize")));
        user.fromMenu("8,192 tokens", [&] { user.click("memoryPlacement"); });
        user.settle();
        // 6 layers x 256 wide x keys and values x 2 bytes x 8,192 tokens
        QVERIFY(user.lines("memorySizes").contains("KV cache|50.3 MB"));

        user.click("inspectModel");
        Driver::clickTab(*user.find<QTabWidget>("modelParts").tabBar(), "Metadata");
        user.clickLine("metadata", 12);
        QTRY_COMPARE(user.lines("metadataItems").size(), 2048);
        user.type("itemSearch", "w1700");
        QTRY_COMPARE(user.lines("metadataItems"), QStringList{"1703:  ▁w1700"});
        user.type("metadataSearch", "BLOCK");
        QCOMPARE(user.lines("metadata"), QStringList{"llama.block_count|6"});
    }

    void reportsAndTensorsAreWritten()
    {
        const auto folder = scratchFolder();
        Driver user;
        openSample(user);
        const auto save = [&](const char* name, const std::function<void()>& trigger) {
            user.withFile(folder / name, trigger);
            user.waitForText("bannerText", "Wrote " + ui::pathText(folder / name));
            const std::string bytes = contentsOf(folder / name);
            return QByteArray(bytes.data(), std::ssize(bytes));
        };
        const auto key = [&](Qt::Key letter) {
            return [&user, letter] { QTest::keyClick(&user.window, letter, Qt::ControlModifier); };
        };
        QVERIFY(save("table.csv", key(Qt::Key_T))
                    .contains("\nblk.0.ffn_up.weight,blk.0.ffn_up.weight,768x256,196608,F16,Q4_K,110592,4.5,"));
        QVERIFY(save("table.json", key(Qt::Key_T)).contains("\"exact\": true"));
        const QByteArray card = save("card.md", key(Qt::Key_M));
        QVERIFY(card.contains(user.text("downloadSize").toUtf8()) && card.contains("](card-types.svg)")
                && card.contains("synthetic sample"));
        QVERIFY(contains(contentsOf(folder / "card-types.svg"), "blk.5.ffn_down.weight: Q6_K"));
        const QByteArray page = save("page.html", key(Qt::Key_H));
        QVERIFY(page.contains("Most fragile") && page.contains("--preset Q4_K_M</pre>"));
        user.overview();
        const auto fromPlot = [&] {
            user.fromMenu("Save as PNG or PDF…", [&] { Driver::rightClick(user.overview(), {50, 50}); });
        };
        const QByteArray pdf = save("plot.pdf", fromPlot);
        QVERIFY(pdf.startsWith("%PDF") && pdf.trimmed().endsWith("%%EOF"));
        QCOMPARE(QImage::fromData(save("plot.png", fromPlot)).width(), 2 * user.overview().width());
        user.click(user.row("token_embd.weight"));
        QTRY_VERIFY(user.find("saveDecoded").isEnabled());
        QCOMPARE(save("tensor.npy", [&] { user.click("saveDecoded"); }).size(), 128 + 2048 * 256 * 4);
    }

    void unsavedWorkIsRecoveredAfterACrash()
    {
        const QDir folder(ui::pathText(dataFolder() / "recovery"));
        Plan plan;
        {
            Driver user;
            openSample(user);
            user.assign(user.cell(user.row("blk.0.ffn_up.weight"), "Q2_K"));
            plan = user.document().plan();
            QTRY_COMPARE(folder.entryList({"*.json"}).size(), 1);
            // What a crash leaves: the copy, with no living process holding its lock.
            QVERIFY(
                QFile::copy(folder.filePath(folder.entryList({"*.json"}).front()), folder.filePath("crashed.json")));
        }
        QCOMPARE(folder.entryList({"*.json"}), QStringList{"crashed.json"});
        {
            Driver user(false);
            user.answer<QMessageBox>([] {},
                                     [](QMessageBox& box) {
                                         const bool namesTheModel = box.text().contains("synthetic-sample-F16.gguf");
                                         QTest::mouseClick(box.defaultButton(), Qt::LeftButton);
                                         QVERIFY(namesTheModel);
                                     });
            QTRY_VERIFY(user.window.document());
            QCOMPARE(user.document().plan(), plan);
            QVERIFY(user.window.isWindowModified());
        }
        QVERIFY(folder.entryList({"*.json"}).isEmpty());
    }

    void droppedFolderOpensAndSettingsAreRemembered()
    {
        const auto drop = [](Driver& user) {
            QMimeData data;
            data.setUrls({QUrl::fromLocalFile(ui::pathText(fixture("minilm")))});
            QDragEnterEvent enter({99, 99}, Qt::CopyAction, &data, Qt::LeftButton, {});
            QDropEvent release({99, 99}, Qt::CopyAction, &data, Qt::LeftButton, {});
            QApplication::sendEvent(&user.window, &enter);
            QApplication::sendEvent(&user.window, &release);
            Driver::waitFor([&] { return user.window.document() != nullptr; }, "the drop");
            user.settle();
        };
        {
            Driver user;
            drop(user);
            user.matrix();
            user.choose("figure", "SNR");
            user.click("optionsButton");
            user.window.close();
        }
        Driver user;
        drop(user);
        QCOMPARE(user.find<QComboBox>("figure").currentText(), "SNR");
        QCOMPARE(user.find<QComboBox>("compute").currentText(), "fp32");
        QTest::keyClick(&user.window, Qt::Key_F1);
        QVERIFY(user.lines("keys").contains("Ctrl+O|Open"));
    }
};

TIERSCOPE_SUITE("workbench", WorkbenchTest);
#include "workbench_test.moc"
