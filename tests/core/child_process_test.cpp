#include "platform/child_process.h"
#include "platform/descriptor.h"
#include "platform/output_file.h"
#include "support/suites.h"

#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <set>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace tierscope;
using namespace tierscope::testing;

class ChildProcessTest : public QObject {
    Q_OBJECT

    static std::vector<std::string> shell(const std::string& script) { return {"/bin/sh", "-c", script}; }

    static std::string endOf(ChildProcess&& child) { return child.wait({}) ? "succeeded" : child.describeEnd(); }

    static std::string outputOf(ChildProcess&& child) { return child.wait({}) ? child.output() : child.describeEnd(); }

    /// A process that is gone or is a zombie has no command line.
    static bool isRunning(const std::string& id) { return std::ifstream("/proc/" + id + "/cmdline").peek() != EOF; }

private slots:
    void wordsArriveAsTheyAre()
    {
        QCOMPARE(outputOf(ChildProcess({"/usr/bin/printf", "[%s]", "a b", "", "\"c\"", "$HOME", "\\\"", "\xff"})),
                 "[a b][][\"c\"][$HOME][\\\"][\xff]");
    }

    void runsInItsFolderWithoutTheWithheldVariables()
    {
        const auto folder = std::filesystem::canonical(scratchFolder());
        qputenv("CHILD_SECRET_KEY", "secret");
        qputenv("CHILD_PLAIN", "plain");
        QCOMPARE(
            outputOf(ChildProcess(shell("echo $(pwd -P) $CHILD_SECRET_KEY $CHILD_PLAIN"), folder, {"CHILD_SECRET"})),
            folder.string() + " plain\n");
    }

    void endIsDescribedWithTheTellingLine()
    {
        QCOMPARE(endOf(ChildProcess(shell("echo 'error: bad.' >&2; echo bye >&2; exit 3"))),
                 "sh failed with exit code 3: error: bad");
        QCOMPARE(endOf(ChildProcess(shell("echo last >&2; kill -TERM $$"))), "sh crashed (terminated): last");
    }

    void programThatCannotStartSaysWhyAndLeavesNoZombie()
    {
        const auto folder = scratchFolder();
        writeWholeFile(folder / "text", "text");
        QCOMPARE(endOf(ChildProcess({folder / "absent"})), "absent could not be started (no such file or directory)");
        QCOMPARE(endOf(ChildProcess({folder / "text"})), "text could not be started (permission denied)");
        QCOMPARE(endOf(ChildProcess(shell("true"), folder / "text")), "sh could not be started (not a directory)");
        QCOMPARE(::waitpid(-1, nullptr, WNOHANG), -1);
    }

    void exitCodeIsSeenThoughSigchldWasIgnored()
    {
        std::signal(SIGCHLD, SIG_IGN);
        QCOMPARE(endOf(ChildProcess(shell("exit 3"))), "sh failed with exit code 3");
        std::signal(SIGCHLD, SIG_IGN);
        QCOMPARE(endOf(ChildProcess(shell("exit 0"))), "succeeded");
    }

    void lostExitCodeIsNoSuccess()
    {
        ChildProcess child(shell("exit 3"));
        QVERIFY(::waitpid(-1, nullptr, 0) > 0);
        QVERIFY(!child.wait({}));
        QVERIFY(child.describeEnd().starts_with("sh ended, and its exit code was lost"));
    }

    void noDescriptorLeaksWhileOtherThreadsStartChildren()
    {
        const Descriptor unmarked(::open("/dev/null", O_RDONLY));
        QVERIFY(unmarked);
        std::array<std::set<std::string>, 4> listings;
        {
            std::vector<std::jthread> threads;
            threads.reserve(listings.size());
            for (auto& seen : listings) {
                threads.emplace_back([&seen] {
                    for (int round = 0; round < 25; ++round)
                        seen.insert(outputOf(ChildProcess(shell("ls /proc/$$/fd; true"))));
                });
            }
        }
        for (const auto& seen : listings)
            QCOMPARE(seen, std::set<std::string>{"0\n1\n2\n"});
    }

    void worksWhileOurOwnInputIsClosed()
    {
        const Descriptor saved(::dup(STDIN_FILENO));
        ::close(STDIN_FILENO);
        const auto restore = qScopeGuard([&] { ::dup2(saved.number(), STDIN_FILENO); });
        ChildProcess child(shell("read -r line; echo \"got $line\""));
        child.writeLine("this", {});
        QCOMPARE(child.readLine({}).value_or(""), "got this");
    }

    void lineThatIsNotTakenRaisesNoSignal()
    {
        ChildProcess child(shell("exit 4"));
        child.writeLine(std::string(size_t{1} << 22, 'x'), {});
        QVERIFY(!child.readLine({}));
        QCOMPARE(child.describeEnd(), "sh failed with exit code 4");
    }

    void cancelEndsItAndWhatItStarted()
    {
        std::string own;
        std::string started;
        {
            ChildProcess child(shell("sleep 600 & echo $$; echo $!; wait"));
            own = child.readLine({}).value_or("");
            started = child.readLine({}).value_or("");
            QCOMPARE(::getpgid(std::stoi(started)), std::stoi(own));
            const std::stop_source stop;
            stop.request_stop();
            QCOMPARE(failureOf([&] { child.wait(stop.get_token()); }), "Cancelled.");
        }
        QTRY_VERIFY(!isRunning(own) && !isRunning(started));
    }

    void diesWithTheThreadThatStartedIt()
    {
        std::unique_ptr<ChildProcess> child;
        std::jthread([&] { child = std::make_unique<ChildProcess>(shell("exec sleep 600")); }).join();
        QTRY_VERIFY(!child->poll({}));
        QVERIFY(child->describeEnd().starts_with("sh was killed"));
    }
};

TIERSCOPE_SUITE("child_process", ChildProcessTest);
#include "child_process_test.moc"
