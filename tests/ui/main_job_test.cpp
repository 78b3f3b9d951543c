#include "actions/open.h"
#include "base/text.h"
#include "common/widgets.h"
#include "platform/output_file.h"
#include "ui/driver.h"

using namespace tierscope;
using namespace tierscope::testing;

class MainJobTest : public QObject {
    Q_OBJECT

private slots:
    void init() { Driver::forgetSettings(); }

    void layersAreAssignedUndoneAndExportedAtThePreviewedSize_data()
    {
        QTest::addColumn<QString>("model");
        QTest::addColumn<QString>("pattern");
        QTest::addColumn<QString>("start");
        QTest::addColumn<QString>("wide");
        QTest::addColumn<QString>("loader");
        QTest::newRow("gguf") << "gpt2-F16.gguf" << "blk.%1.ffn_up.weight" << "Q4_K" << "Q8_0" << "llama-completion -m";
        QTest::newRow("onnx") << "minilm/onnx/model.onnx" << "encoder.layer.%1.intermediate.dense.weight" << "q4"
                              << "q8" << "ort.InferenceSession.create";
    }

    void layersAreAssignedUndoneAndExportedAtThePreviewedSize()
    {
        const QFETCH(QString, model);
        const QFETCH(QString, pattern);
        const QFETCH(QString, start);
        const QFETCH(QString, wide);
        const QFETCH(QString, loader);
        const auto inLayer = [&](int layer) { return ui::utf8Of(pattern.arg(layer)); };
        Driver user;
        user.open(fixture(qPrintable(model)));
        const auto tiers = [&] {
            return QStringList{user.plannedTier(inLayer(0)), user.plannedTier(inLayer(1)),
                               user.plannedTier(inLayer(2))};
        };
        const uint64_t presetBytes = user.downloadBytes();

        user.click(user.row(inLayer(0)).parent());
        user.click(user.row(inLayer(2)).parent(), Qt::ControlModifier);
        user.assign(user.cell(user.row(inLayer(2)), qPrintable(wide)));
        QCOMPARE(tiers(), (QStringList{wide, start, wide}));
        const uint64_t widerBytes = user.downloadBytes();
        QVERIFY(widerBytes > presetBytes);
        QCOMPARE(user.find<QComboBox>("preset").currentIndex(), -1);

        user.assign(user.cell(user.row(inLayer(1)), "ternary"));
        QCOMPARE(tiers(), (QStringList{wide, "ternary", wide}));
        const uint64_t mixedBytes = user.downloadBytes();

        user.press(Qt::Key_Z, Qt::ControlModifier);
        QCOMPARE(user.downloadBytes(), widerBytes);
        user.click("undoButton");
        QCOMPARE(tiers(), (QStringList{start, start, start}));
        QCOMPARE(user.downloadBytes(), presetBytes);
        QVERIFY(!user.window.isWindowModified());
        user.click("redoButton");
        user.press(Qt::Key_Z, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(user.downloadBytes(), mixedBytes);

        const auto output = scratchFolder() / "mixed model";
        QVERIFY(user.exportTo(output).contains(loader));
        QCOMPARE(std::filesystem::file_size(output), mixedBytes);
        QCOMPARE(ui::utf8Of(user.text("downloadSize")), formatBytes(mixedBytes));
    }

    void figuresFillInAndFollowTheOptions()
    {
        Driver user;
        user.open(fixture("minilm/onnx/model.onnx"));
        user.finishAnalysis();
        QCOMPARE(user.text("analysisStage"), "All errors exact");
        const QModelIndex embedding = user.row("embeddings.word_embeddings.weight");
        QCOMPARE(user.cell(embedding, "q4").data().toString(), "2.0e-5");
        QCOMPARE(embedding.siblingAtColumn(user.cell(embedding, "ternary").column() + 1).data().toString(), "33%");
        QCOMPARE(user.matrix().matrix().columnOf(user.tier("fp32")), -1);
        QVERIFY(user.window.windowTitle().startsWith("minilm (model.onnx)"));
        const uint64_t before = user.downloadBytes();

        user.click("optionsButton");
        user.choose("block_size", "256 weights");
        user.finishAnalysis();
        QVERIFY(user.cell(embedding, "q4").data().toString().toDouble() > 2.5e-5);
        QVERIFY(user.downloadBytes() != before);
        user.click("undoButton");
        QCOMPARE(user.find<QComboBox>("block_size").currentText(), "32 weights");
        QCOMPARE(user.downloadBytes(), before);

        user.choose("preset", "fp32");
        QCOMPARE(user.downloadBytes(), std::filesystem::file_size(fixture("minilm/onnx/model.onnx")));
        user.click("exportButton");
        QTRY_VERIFY(user.text("exportMessage").contains("nothing to write: use model.onnx"));
    }

    void tensorsThatCannotTakeATierAreNamed()
    {
        Driver user;
        user.open(fixture("smollm2-F16.gguf"));
        user.click(user.row("blk.0.ffn_up.weight").parent());
        user.overview();
        user.fromMenu("Q3_K", [&] { user.click("viewOtherTier"); });
        user.press(Qt::Key_Enter);
        QCOMPARE(user.plannedTier("blk.0.ffn_down.weight"), "Q3_K");
        QCOMPARE(user.plannedTier("blk.0.ffn_up.weight"), "Q5_0");
        QVERIFY(user.text("bannerText").contains("rows of 576 do not divide into blocks of 256"));
    }

    void exportAsksBeforeReplacingAndRefusesTheSource()
    {
        Driver user;
        user.fromMenu("Open the sample", [&] { QTest::keyClick(&user.window, Qt::Key_F, Qt::AltModifier); });
        QTRY_VERIFY(user.window.document());
        QVERIFY(user.window.windowTitle().contains("Synthetic") && user.text("bannerText").contains("synthetic"));
        const auto folder = scratchFolder();
        // There a symbolic link takes an administrator.
        if (kIsWindows)
            std::filesystem::create_hard_link(sampleModelPath(), folder / "link.gguf");
        else
            std::filesystem::create_symlink(sampleModelPath(), folder / "link.gguf");
        user.startExport(folder / "link.gguf");
        QVERIFY(user.text("exportMessage").contains("never written to") && !user.find("startExport").isEnabled());
        user.click("closeExport");

        writeWholeFile(folder / "old.gguf", "earlier");
        user.startExport(folder / "old.gguf");
        QCOMPARE(user.find<QPushButton>("startExport").text(), "Replace");
        QTest::keyClick(&user.find("exportPath"), Qt::Key_Return);
        QVERIFY(user.text("exportMessage").contains("would be replaced"));
        user.click("startExport");
        QTRY_VERIFY(user.text("exportMessage").startsWith("Wrote old.gguf"));
        QCOMPARE(std::filesystem::file_size(folder / "old.gguf"), user.downloadBytes());
    }

    void cancelledExportLeavesNothing()
    {
        const auto folder = scratchFolder();
        Driver user;
        user.open(fixture("gpt2-F16.gguf"));
        user.startExport(folder / "out.gguf");
        user.click("startExport");
        QVERIFY(user.find("exportProgress").isVisible());
        user.click("closeExport");
        user.waitForText("exportMessage", "Cancelled. Nothing was written.");
        QVERIFY(std::filesystem::is_empty(folder));
    }

    void planIsSavedAndOpenedAgain()
    {
        const auto path = scratchFolder() / "hand-4.5";
        Plan saved;
        {
            Driver user;
            user.open(fixture("smollm2-F16.gguf"));
            user.click("optionsButton");
            user.assign(user.cell(user.row("blk.1.attn_v.weight"), "IQ4_NL"));
            QVERIFY(user.window.isWindowModified());
            user.answer<QMessageBox>(
                [&] { user.window.close(); },
                [](QMessageBox& box) { QTest::mouseClick(box.button(QMessageBox::Cancel), Qt::LeftButton); });
            QVERIFY(user.window.isVisible());
            user.withFile(path, [&] { user.click("savePlanButton"); });
            QTRY_VERIFY(!user.window.isWindowModified());
            saved = user.document().plan();
            QCOMPARE(user.document().planPath().filename(), "hand-4.5.json");
        }
        Driver user;
        user.click("recentFile");
        QTRY_VERIFY(user.window.document());
        QCOMPARE(user.document().plan(), saved);
        QCOMPARE(user.plannedTier("blk.1.attn_v.weight"), "IQ4_NL");
    }

    void enterAfterANewNameExports()
    {
        Driver user;
        user.open(smallModel("small.gguf"));
        user.startExport(scratchFolder() / "new.gguf");
        QTest::keyClick(&user.find("exportPath"), Qt::Key_Return);
        QTRY_VERIFY(user.text("exportMessage").startsWith("Wrote new.gguf"));
    }

    void badFilesGiveOneSentence()
    {
        const auto folder = scratchFolder();
        writeWholeFile(folder / "empty.gguf", "");
        const std::string foreign = std::string(kMarkup) + "foreign.onnx";
        writeWholeFile(folder / foreign, "Dear reader,");
        writeWholeFile(folder / "cut.gguf", contentsOf(sampleModelPath()).substr(0, 200'000));
        const std::map<std::string, QString> causes{{"empty.gguf", "is empty"},
                                                    {foreign, "neither a GGUF nor an ONNX"},
                                                    {"cut.gguf", "truncated"},
                                                    {"missing.gguf", "no such file"}};
        Driver user;
        for (const char* label : {"startStatus", "bannerText"}) {
            for (const auto& [name, cause] : causes) {
                user.window.open(ui::pathText(folder / name));
                QTRY_VERIFY(user.text(label).contains(cause));
                QVERIFY(user.text(label).contains(name.c_str()) && !user.text(label).contains('\n'));
                QCOMPARE(user.find<QLabel>(label).textFormat(), Qt::PlainText);
            }
            // The second time round a model is open, and stays so.
            QCOMPARE(user.window.document() != nullptr, label == std::string_view("bannerText"));
            user.open(sampleModelPath());
        }
    }
};

TIERSCOPE_SUITE("main_job", MainJobTest);
#include "main_job_test.moc"
