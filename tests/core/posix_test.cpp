// What only POSIX systems have: modes, signals, descriptors and sh.
#include "base/glob.h"
#include "core/checks.h"
#include "platform/child_process.h"
#include "platform/console.h"
#include "platform/local_file.h"
#include "platform/output_file.h"

#include <csignal>
#include <deque>
#include <fcntl.h>
#include <fnmatch.h>
#include <random>
#include <set>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace tierscope;
using namespace tierscope::testing;

class PosixTest : public ::testing::Test {
protected:
    static std::vector<std::string> shell(const std::string& script) { return {"/bin/sh", "-c", script}; }

    static std::string outputOf(ChildProcess&& child) { return child.wait({}) ? child.output() : child.describeEnd(); }

    static unsigned modeOf(const std::filesystem::path& path)
    {
        return static_cast<unsigned>(std::filesystem::status(path).permissions());
    }

    const std::filesystem::path m_folder = scratchFolder();
    const std::filesystem::path m_file = m_folder / "file";
};

TEST_F(PosixTest, quotedWordsReachAProgramAsTheyAre)
{
    for (const char* word : {"a b'$(c)", "", "\\\"`", "\xff", "*", "plain/name.gguf"})
        ASSERT_EQ(outputOf(ChildProcess(shell("printf '[%s]' " + shellQuoted(word)))), fmt::format("[{}]", word));
    ASSERT_EQ(shellQuoted("plain/name.gguf"), "plain/name.gguf");
}

TEST_F(PosixTest, globsAgreeWithFnmatch)
{
    static constexpr std::array parts{
        "a",    "b",    ".",    "1",     "*",     "*", "?", "\\*",  "\\a",          "[ab]",        "[!a-b]",
        "[^1]", "[]a]", "[a-]", "[\\]]", "[b-a]", "]", "-", "\xC3", "[[:alpha:]1]", "[![:digit:]]"};
    constexpr std::string_view letters = "ab.1*]-\xC3";
    std::mt19937 random(3);
    int matches = 0;
    for (int round = 0; round < 200'000; ++round) {
        std::string glob;
        std::string text;
        for (size_t count = random() % 5; count > 0; --count)
            glob += parts[random() % parts.size()];
        for (size_t count = random() % 5; count > 0; --count)
            text += letters[random() % letters.size()];
        const bool expected = glob == text || ::fnmatch(glob.c_str(), text.c_str(), 0) == 0;
        ASSERT_EQ(globMatches(glob, text), expected) << glob << " on " << text;
        matches += expected ? 1 : 0;
    }
    ASSERT_GT(matches, 10'000);
}

TEST_F(PosixTest, signalIsDescribed)
{
    ASSERT_EQ(outputOf(ChildProcess(shell("echo last >&2; kill -TERM $$"))), "sh crashed (terminated): last");
}

TEST_F(PosixTest, programThatCannotStartSaysWhyAndLeavesNoZombie)
{
    writeWholeFile(m_file, "text");
    ASSERT_EQ(outputOf(ChildProcess({m_folder / "absent"})), "absent could not be started (no such file or directory)");
    ASSERT_EQ(outputOf(ChildProcess({m_file})), "file could not be started (permission denied)");
    ASSERT_EQ(outputOf(ChildProcess(shell("true"), m_file)), "sh could not be started (not a directory)");
    ASSERT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(PosixTest, exitCodeIsSeenThoughSigchldWasIgnored)
{
    std::signal(SIGCHLD, SIG_IGN);
    ASSERT_EQ(outputOf(ChildProcess(shell("exit 3"))), "sh failed with exit code 3");
    std::signal(SIGCHLD, SIG_IGN);
    ASSERT_TRUE(ChildProcess(shell("exit 0")).wait({}));
}

TEST_F(PosixTest, lostExitCodeIsNoSuccess)
{
    ChildProcess child(shell("exit 3"));
    ASSERT_GT(::waitpid(-1, nullptr, 0), 0);
    ASSERT_FALSE(child.wait({}));
    ASSERT_THAT(child.describeEnd(), StartsWith("sh ended, and its exit code was lost"));
}

TEST_F(PosixTest, noDescriptorLeaksWhileOtherThreadsStartChildren)
{
    const Descriptor unmarked(::open("/dev/null", O_RDONLY));
    ASSERT_TRUE(unmarked);
    std::array<std::set<std::string>, 4> listings;
    {
        std::vector<std::jthread> threads;
        threads.reserve(listings.size());
        for (auto& seen : listings) {
            threads.emplace_back([&seen] {
                for (int round = 0; round < 25; ++round)
                    seen.insert(outputOf(ChildProcess(shell("ls /dev/fd/"))));
            });
        }
    }
    // The fourth is the listing's own.
    for (const auto& seen : listings)
        ASSERT_EQ(seen, std::set<std::string>{"0\n1\n2\n3\n"});
}

TEST_F(PosixTest, childWorksWhileOurOwnInputIsClosed)
{
    const Descriptor saved(::dup(STDIN_FILENO));
    ::close(STDIN_FILENO);
    ChildProcess child(shell("read -r line; echo \"got $line\""));
    child.writeLine("this", {});
    EXPECT_EQ(child.readLine({}), "got this");
    ::dup2(saved.number(), STDIN_FILENO);
}

TEST_F(PosixTest, temporaryIsNeverMoreOpenThanTheFile)
{
    for (const unsigned mode : {0600U, 0400U, 0640U, 0666U}) {
        writeWholeFile(m_file, "old");
        ::chmod(m_file.c_str(), mode);
        OutputSet set;
        ASSERT_EQ(modeOf(set.temporaryOf(set.add(m_file, 3))), mode);
        set.commit();
        ASSERT_EQ(modeOf(m_file), mode);
    }
}

TEST_F(PosixTest, temporaryTakesTheModeOfTheFileThatItServes)
{
    writeWholeFile(m_file, "private");
    ::chmod(m_file.c_str(), 0600);
    OutputFile(m_folder / "other", 0, m_file).commit();
    ASSERT_EQ(modeOf(m_folder / "other"), 0600U);
}

TEST_F(PosixTest, inputThatIsNotHeldOpenStillNoticesAChange)
{
    writeWholeFile(m_file, "old");
    rlimit usual{};
    ::getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit few{64, usual.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &few);
    std::deque<LocalFile> files;
    while (files.size() < 200)
        EXPECT_EQ(files.emplace_back(m_file).head(3), "old");
    ::setrlimit(RLIMIT_NOFILE, &usual);
    writeWholeFile(m_file, "another");
    ASSERT_THAT(failureOf([&] { files.back().head(3); }), HasSubstr("changed on disk"));
    ASSERT_THAT(failureOf([&] { files.back().checkUnchanged(); }), HasSubstr("changed on disk"));
}
