#include "core/checks.h"
#include "platform/child_process.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"

#include <fstream>
#include <thread>

using namespace tierscope;
using namespace tierscope::testing;

class SavingTest : public ::testing::Test {
protected:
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

    void SetUp() override { m_folder = scratchFolder(); }
};

TEST_F(SavingTest, liveFilesOutlastAnotherWrite)
{
    OutputSet set;
    fill(set);
    writeWholeFile(m_folder / "other", "other");
    ASSERT_EQ(partials().size(), kFiles);
    set.commit();
    ASSERT_TRUE(partials().empty());
    for (size_t number = 0; number < kFiles; ++number)
        ASSERT_EQ(contentsOf(numbered(number)), "new");
}

TEST_F(SavingTest, anotherProcessLosesItsFilesOnlyOnceItIsKilled)
{
    {
        ChildProcess writer(actor({"write", std::to_string(kFiles)}), m_folder);
        ASSERT_EQ(writer.readLine({}), "ready");
        writeWholeFile(m_folder / "other", "other");
        ASSERT_EQ(partials().size(), kFiles);
    }

    OutputSet next;
    next.add(m_folder / "other", 0);
    next.commit();
    ASSERT_TRUE(partials().empty());
    ASSERT_TRUE(next.notes().at(0).starts_with("Removed 20 .partial files"));
}

TEST_F(SavingTest, writersInOneFolderNeverSweepEachOther)
{
    std::array<std::string, 4> failures;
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
    for (const std::string& failure : failures)
        ASSERT_EQ(failure, "");
}

TEST_F(SavingTest, leftoverThatWasOpenedAsAnInputIsNotSwept)
{
    const std::filesystem::path rescued = m_folder / ".tierscope-0000000a.partial";
    for (const std::filesystem::path& path : {rescued, m_folder / ".tierscope-0000000b.partial"})
        std::ofstream(path) << "left";
    ASSERT_EQ(LocalFile(rescued).head(4), "left");
    writeWholeFile(numbered(0), "new");
    ASSERT_EQ(partials(), std::vector{rescued});
}

TEST_F(SavingTest, failedCommitPutsEveryEarlierFileBack)
{
    for (size_t number = 0; number < kFiles; number += 2)
        writeWholeFile(numbered(number), "old");
    {
        OutputSet set;
        set.add(m_folder / "first", 0);
        fill(set);
        // The file is still open, so this shows only when the others have their names.
        std::filesystem::rename(set.temporaryOf(0), m_folder / "moved");
        ASSERT_THAT(failureOf([&] { set.commit(); }), HasSubstr("first: the file cannot be put in place"));
    }
    ASSERT_TRUE(partials().empty());
    for (size_t number = 0; number < kFiles; ++number)
        ASSERT_EQ(nameIsTaken(numbered(number)) ? contentsOf(numbered(number)) : "", number % 2 == 0 ? "old" : "");
}

TEST_F(SavingTest, scratchOfAnotherProcessGoesOnlyOnceThatIsKilled)
{
    std::filesystem::path theirs;
    {
        ChildProcess other(actor({"scratch"}));
        theirs = other.readLine({}).value_or("");
        const ScratchFolder ours;
        ASSERT_EQ(contentsOf(theirs / "file"), "scratch");
    }
    const std::filesystem::path ours = ScratchFolder().path();
    ASSERT_FALSE(nameIsTaken(theirs));
    ASSERT_FALSE(nameIsTaken(ours));
}

TEST_F(SavingTest, badInputsAreNamed)
{
    ASSERT_THAT(failureOf([&] { LocalFile file(numbered(0)); }), HasSubstr("0: there is no such file"));
    ASSERT_THAT(failureOf([&] { LocalFile file(m_folder); }), HasSubstr("this is a folder"));
}
