#include "base/text.h"
#include "ui/driver.h"

using namespace tierscope;
using namespace tierscope::testing;

class FolderTest : public QObject {
    Q_OBJECT

private slots:
    void folderShowsItsRuntimeAndIsExportedReady()
    {
        Driver user;
        user.window.open(ui::pathText(fixture("minilm")));
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the folder");
        user.settle();
        user.showTab("Download");
        user.waitForText("runtimeNeeds", "26.9 MB");
        QVERIFY(user.text("runtimeNeeds").contains("transformers.js 3.8 or later"));
        QVERIFY(user.lines("fileSizes").join('\n').contains("tokenizer.json"));

        const auto site = scratchFolder() / "site";
        user.startExport(site);
        user.waitForText("exportMessage", "ready for transformers.js");
        QVERIFY(user.text("exportNotes").contains("ONNX Runtime 1.21 or later"));
        user.click("startExport");
        user.waitForText("exportMessage", "Wrote model_q4.onnx and 3 other files");
        QVERIFY(user.find<QLineEdit>("loadLine").text().contains(ui::qs(javaScriptQuoted(site.string()))));
        QVERIFY(std::filesystem::exists(site / "onnx" / "model_q4.onnx"));
        QCOMPARE(contentsOf(site / "tokenizer.json"), contentsOf(fixture("minilm") / "tokenizer.json"));
    }
};

TIERSCOPE_SUITE("folder", FolderTest);
#include "folder_test.moc"
