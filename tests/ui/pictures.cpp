// Not a test: scripts/pictures runs it to photograph the window for the manual.
#include "common/theme.h"
#include "export/exporter.h"
#include "ui/driver.h"

using namespace tierscope;
using namespace tierscope::testing;

class Pictures : public QObject {
    Q_OBJECT

private slots:
    void photographTheWindow()
    {
        const QDir folder(qEnvironmentVariable("TIERSCOPE_PICTURES"));
        const auto shoot = [&](QWidget& widget, const QString& name) {
            QTest::qWait(400);
            QVERIFY(widget.grab().save(folder.filePath(name + ".png")));
        };
        Driver user;
        user.open(fixture("gpt2-F16.gguf"));
        user.click(user.row("blk.2.ffn_down.weight"));
        user.finishAnalysis();
        user.waitForText("insight", "deviations");
        shoot(user.window, "window-light");

        const Model& model = user.document().model();
        Plan other;
        applyPreset(model, presetNamed(model, "Q4_0"), other);
        const auto otherPath = scratchFolder() / "gpt2-Q4_0.gguf";
        exportModel(model, other, previewOf(model, other, otherPath), false, {});
        user.showTab("Compare");
        user.withFile(otherPath, [&] { user.click("openOther"); });
        user.waitForText("compareStatus", "bits per weight");
        user.showTab("Snapshots");
        user.type("snapshotName", "Q4_K_M");
        user.click("keepSnapshot");
        user.showTab("Rules");
        user.addRule("*ffn_*", "3-8", "IQ4_XS");
        user.addRule("attention QKV", "0-1", "Q8_0");
        user.showTab("Quality");
        user.choose("qualityWorkload", "Built-in questions");
        user.click("runPlan");
        QVERIFY(QTest::qWaitFor([&] { return user.text("qualitySummary").startsWith("Scored"); }, 280'000));
        for (const char* tab :
             {"Size", "Trade-off", "Quality", "Download", "Rules", "Snapshots", "Compare", "Metadata"}) {
            user.showTab(tab);
            QTest::qWait(800);
            shoot(user.find("overview"), QString(tab).toLower());
        }

        user.document().undoStack().setClean();
        user.window.resize(1920, 1080);
        user.open(fixture("minilm/onnx/model.onnx"));
        ui::applyAppearance(ui::Appearance::Dark);
        user.click("optionsButton");
        user.click(user.cell(user.row("encoder.layer.1.output.dense.weight"), "q8"));
        user.finishAnalysis();
        shoot(user.window, "window-dark");
    }
};

TIERSCOPE_SUITE("pictures", Pictures);
#include "pictures.moc"
