// Not a test: scripts/pictures runs it to photograph the window for the manual.
#include "common/theme.h"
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
        const auto makeBestMix = [](Driver& user, const QString& goal) {
            user.type("goal", goal);
            user.click("bestMix");
            return QTest::qWaitFor([&] { return user.text("verdict").contains(". It "); }, 900'000);
        };
        Driver user;
        user.open(fixture("smollm2-F16.gguf"));
        QVERIFY(makeBestMix(user, "100 MB"));
        user.click(user.row("blk.0.ffn_down.weight"));
        Driver::waitFor([&] { return user.document().stage() != AnalysisUpdate::Stage::Estimating; }, "the estimates");
        user.waitForText("insight", "deviations");
        shoot(user.window, "window-light");
        for (const char* tab : {"Quality", "Layers", "Download"}) {
            user.showTab(tab);
            QTest::qWait(800);
            shoot(user.find("overview"), QString(tab).toLower());
        }

        user.document().undoStack().setClean();
        user.window.resize(1920, 1080);
        user.open(fixture("minilm/onnx/model.onnx"));
        ui::applyAppearance(ui::Appearance::Dark);
        QVERIFY(makeBestMix(user, "18 MB"));
        user.click("optionsButton");
        user.click(user.row("encoder.layer.1.output.dense.weight"));
        user.showTab("Quality");
        user.finishAnalysis();
        shoot(user.window, "window-dark");
    }
};

TIERSCOPE_SUITE("pictures", Pictures);
#include "pictures.moc"
