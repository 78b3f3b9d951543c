#include "core/checks.h"
#include "platform/child_process.h"
#include "platform/file_locks.h"
#include "platform/native_file.h"

#include <fmt/ranges.h>

#include <numeric>

using namespace tierscope;
using namespace tierscope::testing;

class ChildProcessTest : public ::testing::Test {
protected:
    static std::string outputOf(ChildProcess&& child) { return child.wait({}) ? child.output() : child.describeEnd(); }

    /// The actor holds a folder's lock for as long as it lives.
    static bool isFree(const std::filesystem::path& folder)
    {
        return static_cast<bool>(lockFolder(folder, Locking::Try));
    }

    const std::string m_actor = programFileName("actor");
};

TEST_F(ChildProcessTest, wordsArriveAsTheyAre)
{
    const std::vector<std::string> words{"a b", "", "\"c\"", "$HOME", "%PATH%", "\\\"", "d e\\", "*", "模型\n"};
    std::vector<std::string> line = actor({"words"});
    append(line, words);
    ASSERT_EQ(outputOf(ChildProcess(line)), fmt::format("[{}]", fmt::join(words, "][")));
}

TEST_F(ChildProcessTest, runsInItsFolderWithoutTheWithheldVariables)
{
    const auto folder = realPathOf(scratchFolder());
    setVariable("CHILD_SECRET_KEY", "secret");
    setVariable("CHILD_PLAIN", "простой");
    ASSERT_EQ(outputOf(ChildProcess(actor({"where", "CHILD_SECRET_KEY", "CHILD_PLAIN"}), folder, {"CHILD_SECRET"})),
              folder.string() + "[][простой]");
}

TEST_F(ChildProcessTest, endIsDescribedWithTheTellingLine)
{
    ASSERT_EQ(outputOf(ChildProcess(actor({"fail", "3", "error: bad.\r\nbye"}))),
              m_actor + " failed with exit code 3: error: bad");
    ASSERT_THAT(outputOf(ChildProcess({(scratchFolder() / "absent").string()})),
                StartsWith("absent could not be started ("));
}

TEST_F(ChildProcessTest, linesOfAnyLengthAreAnswered)
{
    ChildProcess child(actor({"answer"}));
    for (const size_t length : {size_t{3}, size_t{1} << 22, size_t{0}}) {
        child.writeLine(std::string(length, 'x'), {});
        ASSERT_EQ(child.readLine({}), fmt::format("{} {}", length, std::string(std::min<size_t>(length, 10), 'x')));
    }
}

TEST_F(ChildProcessTest, bytesArriveWholeWhileTheLogFillsToo)
{
    std::vector<uint32_t> expected(1'000'000);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<uint32_t> numbers(expected.size());
    ChildProcess child(actor({"count", std::to_string(expected.size())}));
    ASSERT_TRUE(child.read(std::as_writable_bytes(std::span(numbers)), {}));
    ASSERT_TRUE(numbers == expected);
    ASSERT_FALSE(child.read(std::as_writable_bytes(std::span(numbers)), {}));
    ASSERT_TRUE(child.wait({}));
}

TEST_F(ChildProcessTest, lineThatIsNotTakenEndsNothingHere)
{
    ChildProcess child(actor({"fail", "4", ""}));
    child.writeLine(std::string(size_t{1} << 22, 'x'), {});
    ASSERT_FALSE(child.readLine({}));
    ASSERT_EQ(child.describeEnd(), m_actor + " failed with exit code 4");
}

TEST_F(ChildProcessTest, cancelEndsItAndWhatItStarted)
{
    const auto folder = scratchFolder();
    {
        ChildProcess child(actor({"delegate"}), folder);
        ASSERT_EQ(child.readLine({}), "ready");
        ASSERT_FALSE(isFree(folder));
        std::stop_source stop;
        stop.request_stop();
        ASSERT_EQ(failureOf([&] { child.wait(stop.get_token()); }), "Cancelled.");
    }
    ASSERT_TRUE(soon([&] { return isFree(folder); }));
}

TEST_F(ChildProcessTest, diesWithAParentThatCleansNothingUp)
{
    const auto folder = scratchFolder();
    ChildProcess parent(actor({"abandon"}), folder);
    ASSERT_EQ(parent.readLine({}), "ready");
    ASSERT_FALSE(isFree(folder));
    parent.writeLine("", {});
    ASSERT_TRUE(parent.wait({}));
    ASSERT_TRUE(soon([&] { return isFree(folder); }));
}
