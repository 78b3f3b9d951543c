#include "actions/export_mix.h"
#include "actions/make_mix.h"
#include "actions/open.h"
#include "ui/driver.h"

#include <QProcess>

using namespace tierscope;
using namespace tierscope::testing;

class HubTest : public QObject {
    Q_OBJECT

    static void chooseLine(Driver& user, int line, const std::function<void()>& trigger)
    {
        user.answer<QDialog>(trigger, [&](QDialog& dialog) {
            QVERIFY(user.lines("modelChoices").front().startsWith("small-F16.gguf|"));
            QVERIFY(user.lines("modelChoices").back().endsWith("MB"));
            user.clickLine("modelChoices", line);
            QTest::keyClick(&dialog, Qt::Key_Return);
        });
    }

    QProcess m_hub;

private slots:
    void initTestCase()
    {
        const auto hub = scratchFolder();
        const auto repository = hub / "me" / "small";
        std::filesystem::create_directories(repository);
        gguf::writeSample(repository / "small-F16.gguf",
                          {.layers = 16, .width = 1024, .mlpWidth = 1024, .vocabulary = 4096});
        const Mix mix = makeMix(openModel(repository / "small-F16.gguf"), {.preset = "Q4_0"}, {});
        exportMix(prepareExport(mix.model, mix.plan, repository / "small-Q4_0.gguf"), true, {});
        m_hub.start("python3", {TIERSCOPE_SAMPLES "/../support/hub_server.py", ui::pathText(hub)});
        QVERIFY(m_hub.waitForReadyRead());
        qputenv("HF_ENDPOINT", m_hub.readLine().trimmed());
    }

    void cleanupTestCase()
    {
        m_hub.closeWriteChannel();
        QVERIFY(m_hub.waitForFinished());
    }

    void aRepositoryOpensRoughlyAndTakesAPublishedMix()
    {
        Driver user;
        user.type("startHubName", "me/none");
        user.click("startHub");
        user.waitForText("startStatus", "no such repository");
        user.type("startHubName", "me/small");
        chooseLine(user, 0, [&] { QTest::keyClick(&user.find("startHubName"), Qt::Key_Return); });
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the model");
        user.waitForText("analysisStage", "≈ marks a rough estimate");
        QVERIFY(user.text("analysisStage").startsWith("Fetched "));
        const Source& source = user.document().model().source();

        user.showTab("Compare");
        user.answer<QDialog>([&] { user.fromMenu("A file on Hugging Face…", [&] { user.click("addMix"); }); },
                             [&](QDialog& dialog) {
                                 user.type("hubName", "https://huggingface.co/me/small/blob/main/small-Q4_0.gguf");
                                 QTest::keyClick(&dialog, Qt::Key_Return);
                             });
        user.chooseMix("small-Q4_0.gguf");
        user.click("adoptMix");
        user.settle();
        QCOMPARE(user.plannedTier("blk.3.ffn_up.weight"), "Q4_0");
        QVERIFY(source.fetchedBytes() < totalSize(source.files()) / 3);

        const auto plan = scratchFolder() / "remote.plan.json";
        user.withFile(plan, [&] { user.press(Qt::Key_S, Qt::ControlModifier); });
        Driver::waitFor([&] { return !user.window.isWindowModified(); }, "the plan");
        user.open(plan);
        QCOMPARE(user.plannedTier("blk.3.ffn_up.weight"), "Q4_0");
        QVERIFY(user.document().model().source().path().string().starts_with("hf:me/small@aaaa"));
    }
};

TIERSCOPE_SUITE("hub", HubTest);
#include "hub_test.moc"
