#include "platform/output_file.h"
#include "platform/system.h"
#include "ui/driver.h"

#include <fmt/format.h>

using namespace tierscope;
using namespace tierscope::testing;

class ConverterTest : public QObject {
    Q_OBJECT

    /// Of a family that only llama.cpp's converter knows.
    static std::filesystem::path unknownModel(const char* name)
    {
        const std::filesystem::path folder = scratchFolder() / name;
        makeFolders(folder);
        const std::string header = R"({"w.weight": {"dtype": "F32", "shape": [2, 32], "data_offsets": [0, 256]}})";
        writeWholeFile(folder / "model.safetensors",
                       static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string(256, '\0'));
        writeWholeFile(folder / "config.json", R"({"architectures": ["OlmoForCausalLM"]})");
        return folder;
    }

    /// In place of its Python, a script that stays at 40% until a file named "go" is in the model's folder.
    static void installStandIn()
    {
        const std::filesystem::path folder = dataFolder() / "converter-1.0.0";
        makeFolders(folder);
        writeWholeFile(
            folder / "python",
            fmt::format(
                "#!/bin/sh\necho 'Writing:  40%' >&2\nuntil [ -e \"$5/go\" ]; do sleep 0.05; done\ncp '{}' \"$7\"\n",
                smallModel("converted.gguf").string()));
        std::filesystem::permissions(folder / "python", std::filesystem::perms::owner_all);
        writeWholeFile(folder / "python.txt", (folder / "python").string());
    }

private slots:
    void anUnknownFamilyIsInspectedAndThenConvertedWithProgressAndCancel()
    {
        const std::filesystem::path model = unknownModel("olmo");
        Driver user;
        user.window.open(ui::pathText(model));
        user.waitForBanner("can only be inspected");
        QCOMPARE(user.document().model().tensors().size(), 1);
        user.answerSetUp([&] { user.click("bannerOffer"); }, "2 GB", "setUp", [](QDialog&) { installStandIn(); });
        user.waitForBanner("40%");
        user.click("bannerOffer");
        QVERIFY(!user.window.findChild<QWidget*>("bannerOffer")->isVisible());
        QCOMPARE(user.document().model().tensors().size(), 1);

        user.window.open(ui::pathText(model));
        user.waitForBanner("40%");
        writeWholeFile(model / "go", "");
        Driver::waitFor([&] { return user.document().model().tensors().size() > 1; }, "the converted model");
        user.settle();
        QVERIFY(!user.document().model().source().whyNotExportable());
        QVERIFY(user.document().preview()->files.front().path == model.parent_path() / "olmo-Q4_K_M.gguf");
    }
};

TIERSCOPE_SUITE("converter", ConverterTest);

#include "converter_test.moc"
