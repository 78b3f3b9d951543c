// Not a test: scripts/pictures runs it to photograph the window, for the manual or, given TIERSCOPE_TOUR, in every view
// of that model.
#include "common/theme.h"
#include "planning/usual_tiers.h"
#include "ui/driver.h"

using namespace tierscope;
using namespace tierscope::testing;

class Pictures : public QObject {
    Q_OBJECT

    static void shoot(QWidget& widget, const QString& name)
    {
        QTest::qWait(900);
        QVERIFY(widget.grab().save(QDir(qEnvironmentVariable("TIERSCOPE_PICTURES")).filePath(name + ".png")));
    }

    static void waitForEstimates(Driver& user)
    {
        QVERIFY(QTest::qWaitFor([&] { return user.document().stage() != AnalysisUpdate::Stage::Estimating; }, 900'000));
        user.document().setEffort(Focus::Effort::Usual);
    }

    static void makeBestMix(Driver& user, const QString& goal)
    {
        Driver::chooseLlamaOnPath();
        writeSetting(kLlamaArgumentsSetting, "");
        user.type("goal", goal);
        user.click("bestMix");
        QVERIFY(QTest::qWaitFor([&] { return !user.text("verdict").contains("→"); }, 900'000));
        waitForEstimates(user);
    }

    static void goToFinding(Driver& user, int row)
    {
        user.showTab("Findings");
        QTest::qWait(1500);
        Driver::waitFor([&] { return user.lines("findings").size() > row; }, "the findings");
        user.clickLine("findings", row);
    }

    static void tour(Driver& user, const QString& theme)
    {
        const auto stop = [&](const char* name) { shoot(user.window, theme + '-' + name); };
        user.overview();
        user.choose("overviewFigure", "Predicted damage");
        user.click(qPrintable("view " + ui::qs(fourBitTier(user.document().model()).name)));
        user.click("inspectTensor");
        goToFinding(user, 1);
        stop("overview");
        user.choose("overviewFigure", "Sparsity");
        user.click("view ternary");
        user.click("bestAtTernary");
        stop("ternary");
        user.click("mostFragile");
        user.click("inspectModel");
        user.showTab("Compare");
        stop("compare");
        user.choose("overviewFigure", "The plan's bits");
        user.showTab("Trade-off");
        user.click(user.window.findChild<QWidget*>("inspectGraph") ? "inspectGraph" : "inspectTensor");
        stop("bits");
        if (user.window.findChild<QWidget*>("showExperts")->isVisible()) {
            user.click("showExperts");
            user.showTab("Rules");
            QTest::qWait(3000);
            stop("experts");
            user.click("showExperts");
        }
        user.matrix();
        user.showTab("Download");
        stop("matrix");
        const auto dialog = [&](const char* name, const std::function<void()>& open,
                                const std::function<void()>& work) {
            user.answer<QDialog>(open, [&](QDialog& shown) {
                work();
                shoot(shown, theme + '-' + name);
                shown.reject();
            });
        };
        dialog(
            "cache", [&] { user.press(Qt::Key_Comma, Qt::ControlModifier); },
            [&] { QTest::keyClick(&user.find("settingsPages"), Qt::Key_Right); });
        user.startExport(scratchFolder() / "out");
        user.click("startExport");
        user.waitForText("exportMessage", "Wrote");
        shoot(*Driver::topmost(), theme + "-export");
        user.click("closeExport");
        user.activate();
        user.document().undoStack().resetClean();
        dialog("question", [&] { user.window.close(); }, [] {});
        QTest::keyClick(&user.window, Qt::Key_F1, Qt::ShiftModifier);
        shoot(user.find("manual"), theme + "-manual");
        user.find("manual").close();
        user.activate();
    }

private slots:
    void photographTheWindow()
    {
        Driver user;
        if (const QString model = qEnvironmentVariable("TIERSCOPE_TOUR"); !model.isEmpty()) {
            user.window.open(model);
            Driver::waitFor([&] { return user.window.document() != nullptr; }, "the model");
            user.settle();
            waitForEstimates(user);
            if (qEnvironmentVariableIsSet("TIERSCOPE_GOAL"))
                makeBestMix(user, qEnvironmentVariable("TIERSCOPE_GOAL"));
            tour(user, "light");
            ui::applyAppearance(ui::Appearance::Dark);
            return tour(user, "dark");
        }
        shoot(user.window, "start");
        user.open(fixture("gpt2-F16.gguf"));
        waitForEstimates(user);
        user.overview();
        goToFinding(user, 0);
        shoot(user.window, "overview");
        user.click(user.cell(user.row("blk.0.attn_qkv.weight"), "Q8_0"));
        user.press(Qt::Key_Return);
        user.click(user.cell(user.row("blk.0.attn_qkv.weight"), "ternary"));
        shoot(user.window, "matrix");
        user.overview();
        makeBestMix(user, "75 MB");
        goToFinding(user, 1);
        shoot(user.window, "window-light");
        user.showTab("Compare");
        shoot(user.window, "compare");
        user.showTab("Trade-off");
        std::filesystem::current_path(scratchFolder());
        user.startExport("gpt2-75MB.gguf");
        user.click("startExport");
        user.waitForText("exportMessage", "Wrote");
        shoot(*Driver::topmost(), "export");
        user.click("closeExport");
        user.activate();

        user.document().undoStack().setClean();
        user.window.open(ui::pathText(fixture("whisper")));
        Driver::waitFor([&] { return user.window.windowTitle().contains("whisper"); }, "the model");
        user.settle();
        ui::applyAppearance(ui::Appearance::Dark);
        waitForEstimates(user);
        user.choose("overviewFigure", "Relative error");
        goToFinding(user, 3);
        user.click("inspectGraph");
        shoot(user.window, "window-dark");
    }
};

TIERSCOPE_SUITE("pictures", Pictures);

#include "pictures.moc"
