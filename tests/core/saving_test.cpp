#include "platform/local_file.h"
#include "platform/output_file.h"
#include "support/suites.h"

#include <csignal>
#include <deque>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace tierscope;
using namespace tierscope::testing;

class SavingTest : public QObject {
    Q_OBJECT

    /// More than a set holds open.
    static constexpr size_t kFiles = 20;
    std::filesystem::path m_folder;

    std::filesystem::path numbered(size_t number) const { return m_folder / std::to_string(number); }

    void fill(OutputSet& set) const
    {
        for (size_t number = 0; number < kFiles; ++number)
            set.write(set.add(numbered(number), 3), 0, "new", 3);
    }

    std::vector<std::filesystem::path> partials() const
    {
        std::vector<std::filesystem::path> found;
        for (const auto& entry : std::filesystem::directory_iterator(m_folder)) {
            if (entry.path().extension() == ".partial")
                found.push_back(entry.path());
        }
        return found;
    }

    static unsigned modeOf(const std::filesystem::path& path)
    {
        return static_cast<unsigned>(std::filesystem::status(path).permissions());
    }

private slots:
    void init() { m_folder = scratchFolder(); }

    void temporaryIsNeverMoreOpenThanTheFile()
    {
        for (const unsigned mode : {0600U, 0400U, 0640U, 0666U}) {
            writeWholeFile(numbered(0), "old");
            ::chmod(numbered(0).c_str(), mode);
            OutputFile file(numbered(0), 3);
            QCOMPARE(modeOf(partials().at(0)), mode);
            file.commit();
            QCOMPARE(modeOf(numbered(0)), mode);
        }
    }

    void temporaryTakesTheModeOfTheFileThatItServes()
    {
        writeWholeFile(numbered(0), "private");
        ::chmod(numbered(0).c_str(), 0600);
        OutputFile(numbered(1), 0, numbered(0)).commit();
        QCOMPARE(modeOf(numbered(1)), 0600U);
    }

    void liveFilesOutlastAnotherWrite()
    {
        OutputSet set;
        fill(set);
        writeWholeFile(m_folder / "other", "other");
        QCOMPARE(partials().size(), kFiles);
        set.commit();
        QVERIFY(partials().empty());
        for (size_t number = 0; number < kFiles; ++number)
            QCOMPARE(contentsOf(numbered(number)), "new");
    }

    void anotherProcessLosesItsFilesOnlyOnceItIsKilled()
    {
        const pid_t writer = ::fork();
        if (writer == 0) {
            OutputSet set;
            fill(set);
            ::raise(SIGSTOP);
            ::_exit(0);
        }
        QCOMPARE(::waitpid(writer, nullptr, WUNTRACED), writer);
        writeWholeFile(m_folder / "other", "other");
        const size_t whileAlive = partials().size();
        ::kill(writer, SIGKILL);
        ::waitpid(writer, nullptr, 0);
        QCOMPARE(whileAlive, kFiles);

        OutputSet next;
        next.add(m_folder / "other", 0);
        next.commit();
        QVERIFY(partials().empty());
        QVERIFY(next.notes().at(0).starts_with("Removed 20 .partial files"));
    }

    void writersInOneFolderNeverSweepEachOther()
    {
        std::array<QString, 4> failures;
        {
            std::vector<std::jthread> writers;
            writers.reserve(failures.size());
            for (size_t writer = 0; writer < failures.size(); ++writer) {
                writers.emplace_back([&, writer] {
                    failures[writer] = failureOf([&] {
                        for (int round = 0; round < 200; ++round) {
                            writeWholeFile(numbered(writer), "new");
                            std::filesystem::remove(numbered(writer));
                        }
                    });
                });
            }
        }
        for (const QString& failure : failures)
            QCOMPARE(failure, "");
    }

    void failedCommitPutsEveryEarlierFileBack()
    {
        for (size_t number = 0; number < kFiles; number += 2)
            writeWholeFile(numbered(number), "old");
        const auto inner = m_folder / "inner";
        std::filesystem::create_directory(inner);
        {
            OutputSet set;
            set.add(inner / "first", 0);
            fill(set);
            // The file is still open, so this shows only when the others have their names.
            std::filesystem::remove_all(inner);
            QVERIFY(failureOf([&] { set.commit(); }).contains("first: the file cannot be put in place"));
        }
        QVERIFY(partials().empty());
        for (size_t number = 0; number < kFiles; ++number)
            QCOMPARE(nameIsTaken(numbered(number)) ? contentsOf(numbered(number)) : "", number % 2 == 0 ? "old" : "");
    }

    void inputThatIsNotHeldOpenStillNoticesAChange()
    {
        writeWholeFile(numbered(0), "old");
        rlimit usual{};
        ::getrlimit(RLIMIT_NOFILE, &usual);
        const rlimit few{64, usual.rlim_max};
        ::setrlimit(RLIMIT_NOFILE, &few);
        const auto restore = qScopeGuard([&] { ::setrlimit(RLIMIT_NOFILE, &usual); });
        std::deque<LocalFile> files;
        while (files.size() < 200)
            QCOMPARE(files.emplace_back(numbered(0)).head(3), "old");
        writeWholeFile(numbered(0), "another");
        QVERIFY(failureOf([&] { files.back().head(3); }).contains("changed on disk"));
        QVERIFY(failureOf([&] { files.back().checkUnchanged(); }).contains("changed on disk"));
    }
};

TIERSCOPE_SUITE("saving", SavingTest);
#include "saving_test.moc"
