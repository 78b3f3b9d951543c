#include "actions/fit_mix.h"
#include "actions/open.h"
#include "platform/output_file.h"
#include "storage/settings.h"
#include "ui/driver.h"

#include <QThread>

using namespace tierscope;
using namespace tierscope::testing;

/// What the user does while background work is under way. Clicks and keys do not run the event loop, so nothing is
/// delivered between two of them.
class OverlapTest : public QObject {
    Q_OBJECT

    /// In llama.cpp's older format, which is a list of names and floats.
    static std::filesystem::path importanceFor(const Model& model)
    {
        std::string entries;
        int32_t count = 0;
        const auto bytesOf = [](auto value) {
            return std::string(reinterpret_cast<const char*>(&value), sizeof value);
        };
        for (const Tensor& tensor : model.tensors()) {
            if (!tensor.isAdjustable())
                continue;
            ++count;
            entries += bytesOf(static_cast<int32_t>(tensor.id.size())) + tensor.id + bytesOf(int32_t{1})
                + bytesOf(static_cast<int32_t>(tensor.extents.columns));
            for (size_t column = 0; column < tensor.extents.columns; ++column)
                entries += bytesOf(static_cast<float>(1 + column % 7));
        }
        auto path = scratchFolder() / "made.imatrix";
        writeWholeFile(path, bytesOf(count) + entries);
        return path;
    }

    /// Without running the event loop, so that the window has not heard of it.
    static void blockUntil(const std::function<bool()>& condition)
    {
        for (const QDeadlineTimer deadline(60'000); !condition(); QThread::msleep(2)) {
            if (deadline.hasExpired())
                throw std::runtime_error("Gave up waiting for the background work");
        }
    }

    static void shortcut(Driver& user, Qt::Key key) { QTest::keyClick(&user.window, key, Qt::ControlModifier); }

    /// Unlike a synthetic model, it has its name in the title and joins the recent files.
    static std::filesystem::path seedModel(const char* name)
    {
        auto path = scratchFolder() / name;
        std::filesystem::copy_file(TIERSCOPE_SEEDS "/model.gguf", path);
        return path;
    }

    /// Leaves a small model open, and another on Ctrl+2.
    static void openTwo(Driver& user)
    {
        user.open(seedModel("second.gguf"));
        user.open(seedModel("first.gguf"));
    }

    static bool shows(Driver& user, const char* name) { return user.window.windowTitle().startsWith(name); }

private slots:
    void init() { Driver::forgetSettings(); }

    void aFitHasEveryFigureJustAfterAnOptionChanges_data()
    {
        QTest::addColumn<bool>("isOnnx");
        QTest::addColumn<bool>("isPaused");
        QTest::newRow("importance") << false << false;
        QTest::newRow("importance, paused") << false << true;
        QTest::newRow("block size, paused") << true << true;
    }

    void aFitHasEveryFigureJustAfterAnOptionChanges()
    {
        const QFETCH(bool, isOnnx);
        const QFETCH(bool, isPaused);
        Driver user;
        user.open(isOnnx ? fixture("minilm/onnx/model.onnx") : smallModel("fit.gguf"));
        ui::Document& document = user.document();
        user.finishAnalysis();
        user.showTab("Trade-off");
        user.click("optionsButton");
        const uint64_t budget = user.downloadBytes() * 11 / 10;
        user.type("goal", QString("%1 B").arg(budget));
        if (isPaused)
            document.setEffort(Focus::Effort::Paused);

        // The first report under the new options has every tensor's statistics, and none of its errors.
        const PlanOptions before = document.plan().options;
        std::optional<Plan> start;
        QObject listener;
        connect(&document, &ui::Document::figuresChanged, &listener, [&] {
            if (!start && document.plan().options != before && document.figuresOf(0)) {
                start = document.plan();
                QTest::keyClick(&user.find("goal"), Qt::Key_Enter);
            }
        });
        if (isOnnx)
            user.choose("block_size", "64 weights");
        else
            user.withFile(importanceFor(document.model()), [&] { user.click("openCalibration"); });
        Driver::waitFor(
            [&] { return document.undoStack().undoText().startsWith("Fit") || user.banner().contains("no mix"); },
            "the fit");
        QVERIFY2(!user.banner().contains("no mix"), qPrintable(user.banner()));
        QVERIFY(start && user.downloadBytes() <= budget);

        // The command line's fit measures everything first.
        FitInputs inputs{
            .model = document.sharedModel(), .plan = start.value_or(Plan()), .damage = document.sharedDamage()};
        const double best = fitMix(inputs, budget, {}).damage;
        inputs.plan = document.plan();
        QVERIFY(predictDamage(inputs, {}) < 1.1 * best);
    }

    void figuresComeBackWhenAnOptionIsUndoneAtOnce()
    {
        Driver user;
        user.open(fixture("minilm/onnx/model.onnx"));
        user.click("optionsButton");
        const auto hasEveryRow = [&] { return std::ranges::count(user.document().figures(), nullptr) == 0; };
        // The analysis is busy in most rounds, and then never sees the option that was undone.
        for (int round = 0; round < 10; ++round) {
            Driver::waitFor(hasEveryRow, "the figures");
            QTest::keyClick(&user.find("block_size"), Qt::Key_Down);
            QVERIFY(user.window.isWindowModified());
            shortcut(user, Qt::Key_Z);
            QVERIFY(!user.window.isWindowModified());
        }
        user.finishAnalysis();
        QVERIFY(hasEveryRow());
        QCOMPARE(user.cell(user.row("embeddings.word_embeddings.weight"), "q4").data().toString(), "2.0e-5");
    }

    void anExportThatIsCancelledTooLateSaysThatItWasWritten()
    {
        const auto path = scratchFolder() / "out.gguf";
        Driver user;
        user.open(smallModel("late.gguf"));
        user.startExport(path);
        user.click("startExport");
        blockUntil([&] { return std::filesystem::exists(path); });
        user.click("closeExport");
        QTRY_VERIFY(!user.text("exportMessage").startsWith("Stopping"));
        QVERIFY2(user.text("exportMessage").startsWith("Wrote out.gguf"), qPrintable(user.text("exportMessage")));
    }

    void settingsThatAreBeingSavedCannotBeCancelled()
    {
        Driver user;
        user.open(smallModel("settings.gguf"));
        shortcut(user, Qt::Key_Comma);
        auto* dialog = qobject_cast<QDialog*>(QApplication::activeModalWidget());
        QVERIFY(dialog);
        QList<int> results;
        connect(dialog, &QDialog::finished, this, [&](int code) { results.append(code); });
        QTRY_VERIFY(user.find(kInstructionSetting).isEnabled());
        user.type(kInstructionSetting, "Pick one.");
        QTest::keyClick(dialog, Qt::Key_Enter);
        blockUntil([] { return readSetting(kInstructionSetting) == "Pick one."; });
        QTest::keyClick(dialog, Qt::Key_Escape);
        QTRY_COMPARE(results, QList<int>{QDialog::Accepted});
    }

    void writesOutliveOtherWritesAndTheNextModel()
    {
        const auto folder = scratchFolder();
        Driver user;
        user.open(seedModel("second.gguf"));
        user.open(fixture("gpt2-F16.gguf"));
        // The page takes a pass over the model.
        user.withFile(folder / "page.html", [&] { shortcut(user, Qt::Key_H); });
        user.withFile(folder / "table.csv", [&] { shortcut(user, Qt::Key_T); });
        shortcut(user, Qt::Key_2);
        Driver::waitFor([&] { return shows(user, "second.gguf"); }, "the second model");
        QVERIFY(std::filesystem::exists(folder / "page.html") && std::filesystem::exists(folder / "table.csv"));
    }

    void aModelThatIsReadyWaitsForADialogOrMenu_data()
    {
        QTest::addColumn<QString>("tab");
        QTest::addColumn<QString>("control");
        QTest::addColumn<int>("key");
        for (const char key : {'T', 'M', 'H', 'R', 'I', 'S', 'E', 'O', ','})
            QTest::addRow("Ctrl+%c", key) << "" << "" << int{key};
        for (const char* control : {"openCalibration", "workload", "tierMenu", "preset"})
            QTest::newRow(control) << "" << control << 0;
        QTest::newRow("histogram") << "" << "histogram" << 0;
        for (const char* control : {"addMix", "keepSnapshot"})
            QTest::newRow(control) << "Compare" << control << 0;
    }

    void aModelThatIsReadyWaitsForADialogOrMenu()
    {
        const QFETCH(QString, tab);
        const QFETCH(QString, control);
        const QFETCH(int, key);
        Driver user;
        openTwo(user);
        user.click("optionsButton");
        user.showTab(tab);
        user.matrix();
        const QPointer<ui::Document> first = &user.document();
        bool outlivedIt = false;
        user.answer<QWidget>(
            [&] {
                shortcut(user, Qt::Key_2);
                if (key != 0)
                    shortcut(user, static_cast<Qt::Key>(key));
                else if (control == "histogram")
                    Driver::rightClick(user.find("histogram"), {50, 50});
                else
                    user.click(qPrintable(control));
            },
            [&](QWidget& popup) {
                Driver::waitFor([&] { return !first || user.banner().contains("second.gguf is ready"); }, "the model");
                outlivedIt = first;
                if (outlivedIt)
                    popup.close();
                else if (QWidget* left = Driver::topmost())
                    left->close();
            });
        QVERIFY(outlivedIt);
        Driver::waitFor([&] { return shows(user, "second.gguf"); }, "the second model");
    }

    void editsMadeWhileAModelOpensAreAskedAbout()
    {
        Driver user;
        openTwo(user);
        for (const auto answer : {QMessageBox::Cancel, QMessageBox::Discard}) {
            user.document().undoStack().setClean();
            shortcut(user, Qt::Key_2);
            QTest::keyClick(&user.matrix(), Qt::Key_P);
            QVERIFY(user.window.isWindowModified());
            const Plan edited = user.document().plan();
            user.answer<QMessageBox>([] {},
                                     [&](QMessageBox& box) {
                                         QCOMPARE(user.document().plan(), edited);
                                         QTest::mouseClick(box.button(answer), Qt::LeftButton);
                                     });
            if (answer == QMessageBox::Cancel)
                QVERIFY(shows(user, "first.gguf") && user.banner().isEmpty());
        }
        Driver::waitFor([&] { return shows(user, "second.gguf"); }, "the second model");
    }

    void editsMadeWhileARecipeIsReadAreKept()
    {
        const auto recipe = scratchFolder() / "recipe.txt";
        writeWholeFile(recipe, "ffn_up=q2_k\n");
        Driver user;
        user.open(smallModel("recipe.gguf"));
        user.click(user.row("blk.0.ffn_up.weight"));
        user.withFile(recipe, [&] {
            shortcut(user, Qt::Key_I);
            QTest::keyClick(&user.matrix(), Qt::Key_1);
        });
        Driver::waitFor([&] { return user.document().undoStack().count() == 2; }, "the recipe");
        QCOMPARE(user.plannedTier("blk.0.ffn_up.weight"), "Q8_0");
        QCOMPARE(user.plannedTier("blk.1.ffn_up.weight"), "Q2_K");
    }

    void aReportAsksBeforeItReplacesAnyFile_data()
    {
        QTest::addColumn<int>("key");
        QTest::addColumn<QString>("typed");
        QTest::addColumn<QString>("existing");
        QTest::newRow("as typed") << int{'T'} << "table.csv" << "table.csv";
        QTest::newRow("table's suffix") << int{'T'} << "table" << "table.csv";
        QTest::newRow("card's suffix") << int{'M'} << "card" << "card.md";
        QTest::newRow("card's picture") << int{'M'} << "my card.md" << "my_card-types.svg";
        QTest::newRow("plot's suffix") << 0 << QString(kMarkup) + "plot" << QString(kMarkup) + "plot.png";
    }

    void aReportAsksBeforeItReplacesAnyFile()
    {
        const QFETCH(int, key);
        const QFETCH(QString, typed);
        const QFETCH(QString, existing);
        const auto folder = scratchFolder();
        const auto old = folder / ui::pathOf(existing);
        writeWholeFile(old, "mine");
        Driver user;
        user.open(smallModel("report.gguf"));

        for (const bool replaces : {false, true}) {
            QString question;
            QTimer poll;
            connect(&poll, &QTimer::timeout, [&] {
                if (auto* box = qobject_cast<QMessageBox*>(Driver::topmost())) {
                    question = box->textFormat() == Qt::PlainText ? box->text() : "rich text";
                    QTest::mouseClick(box->button(replaces ? QMessageBox::Yes : QMessageBox::Cancel), Qt::LeftButton);
                }
            });
            poll.start(10);
            user.withFile(folder / ui::pathOf(typed), [&] {
                if (key != 0)
                    shortcut(user, static_cast<Qt::Key>(key));
                else
                    user.fromMenu("Save as PNG or PDF…", [&] { Driver::rightClick(user.find("histogram"), {50, 50}); });
            });
            QVERIFY2(question.contains(existing), qPrintable(question));
            if (replaces)
                user.waitForBanner("Wrote");
            else
                QVERIFY(!user.banner().startsWith("Wr"));
            QCOMPARE(contentsOf(old) != "mine", replaces);
        }
    }
};

TIERSCOPE_SUITE("overlap", OverlapTest);
#include "overlap_test.moc"
