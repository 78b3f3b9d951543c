// Not a test: scripts/bench runs it to time the window on the generated models in TIERSCOPE_MANY, TIERSCOPE_EXPERTS and
// TIERSCOPE_HUGE.
#include "ui/driver.h"

#include <QElapsedTimer>

#include <iostream>

using namespace tierscope;
using namespace tierscope::testing;

class Responsiveness : public QObject {
    Q_OBJECT

    /// In the real event loop: QTest's waits sleep for 10 ms at a time.
    static double millisecondsUntil(const std::function<void()>& act, const std::function<bool()>& isDone)
    {
        QElapsedTimer clock;
        clock.start();
        act();
        QTimer wake;
        wake.start(1);
        while (!isDone())
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        return static_cast<double>(clock.nsecsElapsed()) / 1e6;
    }

    static void openQuietly(Driver& user, const char* variable)
    {
        user.window.open(qEnvironmentVariable(variable));
        Driver::waitFor([&] { return user.window.document() != nullptr; }, "the model");
        user.settle();
    }

    /// From the slider's end to its start, two pixels every 16 ms.
    static qint64 longestStallOfADrag(Driver& user)
    {
        while (user.document().undoStack().canUndo())
            user.click("undoButton");
        QWidget& slider = user.find("goalSlider");
        Driver::waitFor([&] { return slider.isEnabled(); }, "the frontier");
        QTest::keyClick(&slider, Qt::Key_End);
        QTest::qWait(1000);
        QPoint place(slider.width() - 6, slider.height() / 2);
        QTest::mousePress(&slider, Qt::LeftButton, {}, place);
        QElapsedTimer sinceTick;
        qint64 longest = 0;
        QTimer ticker;
        QTimer hand;
        connect(&ticker, &QTimer::timeout, [&] { longest = std::max(longest, sinceTick.restart()); });
        connect(&hand, &QTimer::timeout, [&] { QTest::mouseMove(&slider, place -= QPoint(2, 0)); });
        int refits = 0;
        connect(&user.document(), &ui::Document::planChanged, &ticker, [&] { ++refits; });
        sinceTick.start();
        ticker.start(1);
        hand.start(16);
        millisecondsUntil([] {}, [&] { return place.x() < 10; });
        QTest::mouseRelease(&slider, Qt::LeftButton, {}, place);
        std::cout << "figure refits " << refits << '\n';
        return longest;
    }

    /// While the analysis runs: a drag over the map, and a change of tier every half second.
    static void timeMap(const char* variable, const char* name)
    {
        Driver::forgetSettings();
        Driver user;
        openQuietly(user, variable);
        if (name == std::string_view("expertErrors"))
            user.click("showExperts");
        auto& map = user.find<ui::HeatMap>(name);
        QElapsedTimer sinceTick;
        qint64 longest = 0;
        int moves = 0;
        QTimer ticker;
        QTimer hand;
        connect(&ticker, &QTimer::timeout, [&] { longest = std::max(longest, sinceTick.restart()); });
        connect(&hand, &QTimer::timeout, [&] {
            QTest::mouseMove(&map, map.rect().center() + QPoint(moves % 200, moves % 100));
            if (++moves % 30 == 0)
                QTest::mouseClick(&user.find(moves % 60 == 0 ? "view Q4_K" : "view ternary"), Qt::LeftButton);
            if (moves % 30 == 0)
                QTest::mousePress(&map, Qt::LeftButton, {}, map.rect().center() - QPoint(100, 40));
        });
        QTest::qWait(200);
        sinceTick.start();
        ticker.start(1);
        hand.start(16);
        millisecondsUntil([] {}, [&] { return moves >= 600; });
        ticker.stop();
        hand.stop();
        QTest::mouseRelease(&map, Qt::LeftButton);
        QVERIFY(QTest::qWaitFor(
            [&] { return map.textOf(map.grid().cells.size() - 1).contains(QRegularExpression(R"(\d)")); }, 600'000));
        std::vector<double> redraws(21);
        for (double& time : redraws)
            time = millisecondsUntil([&] { map.repaint(); }, [] { return true; });
        std::ranges::sort(redraws);
        std::cout << "figure " << name << "Stall " << longest << "\nfigure " << name << "Redraw " << redraws[10]
                  << '\n';
    }

private slots:
    void timeTheMaps()
    {
        timeMap("TIERSCOPE_MANY", "overviewMap");
        timeMap("TIERSCOPE_EXPERTS", "expertErrors");
    }

    void timeTheWindow()
    {
        {
            store::clear();
            Driver user;
            openQuietly(user, "TIERSCOPE_MANY");
            user.showTab("Trade-off");
            user.matrix().setFocus();
            QElapsedTimer sinceTick;
            qint64 longest = 0;
            int ticks = 0;
            QTimer ticker;
            connect(&ticker, &QTimer::timeout, [&] {
                longest = std::max(longest, sinceTick.restart());
                if (++ticks % 50 == 0)
                    user.press(Qt::Key_PageDown);
            });
            sinceTick.start();
            ticker.start(1);
            millisecondsUntil([] {}, [&] { return user.document().progress() > 0.6; });
            ticker.stop();
            std::cout << "figure stall " << longest << '\n';

            user.press(Qt::Key_A, Qt::ControlModifier);
            double slowest = 0;
            for (const Qt::Key key : {Qt::Key_1, Qt::Key_2, Qt::Key_3, Qt::Key_4}) {
                QTest::qWait(200);
                const QString before = user.text("downloadSize");
                const QLabel& size = user.find<QLabel>("downloadSize");
                slowest = std::max(slowest,
                                   millisecondsUntil([&] { user.press(key); }, [&] { return size.text() != before; }));
            }
            QVERIFY(user.document().stage() != AnalysisUpdate::Stage::Idle);
            std::cout << "figure assign " << slowest << '\n';
            const qint64 stall = longestStallOfADrag(user);
            std::cout << "figure goal " << stall << '\n';
        }
        Driver user;
        openQuietly(user, "TIERSCOPE_HUGE");
        user.click(user.row("blk.0.attn_q.weight"));
        QTest::qWait(100);
        const QPoint place = user.centreOf(user.row("output.weight"));
        const QWidget& map = user.find("tensorMap");
        const QLabel& insight = user.find<QLabel>("insight");
        const auto click = [&] {
            QTest::mouseClick(user.matrix().viewport(), Qt::LeftButton, {}, place);
            QCoreApplication::processEvents();
        };
        std::cout << "figure plots " << millisecondsUntil(click, [&] {
            return !insight.text().isEmpty() && map.accessibleDescription().isEmpty();
        }) << '\n';
        QCOMPARE(user.text("inspectorTitle"), "output.weight");
    }
};

TIERSCOPE_SUITE("responsiveness", Responsiveness);
#include "responsiveness.moc"
