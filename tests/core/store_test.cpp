#include "core/checks.h"
#include "platform/output_file.h"
#include "platform/system.h"
#include "storage/store.h"
#include "tasks/task.h"

#include <fstream>
#include <random>

namespace tierscope::testing {
namespace {

class StoreTest : public ::testing::Test {
protected:
    void SetUp() override { store::clear(); }
    void TearDown() override { store::setLimit(""); }

    static store::Key keyFor(size_t number) { return store::Key(store::Kind::Baselines, number); }

    static std::filesystem::path placeOf(const store::Key& key) { return cacheFolder() / "baselines" / key.name(); }

    static store::Folder folderOf(const store::Key& key, const std::string& bytes)
    {
        return store::make(key, [&](const std::filesystem::path& folder) { writeWholeFile(folder / "file", bytes); });
    }

    static void ageAll()
    {
        for (const auto& entry : std::filesystem::directory_iterator(cacheFolder() / "baselines"))
            std::filesystem::last_write_time(entry, entry.last_write_time() - std::chrono::minutes(1));
    }
};

TEST_F(StoreTest, keysDifferWhereverTheirInputsAreCut)
{
    ASSERT_NE(store::Key(store::Kind::Hub, "ab", "c").name(), store::Key(store::Kind::Hub, "a", "bc").name());
    ASSERT_NE(store::Key(store::Kind::Hub, "", "a").name(), store::Key(store::Kind::Hub, "a").name());
}

TEST_F(StoreTest, damagedValueIsNeverBelieved)
{
    store::save(keyFor(0), "a value of some length");
    const std::string whole = contentsOf(placeOf(keyFor(0)));
    for (size_t at = 0; at < whole.size(); ++at) {
        std::string flipped = whole;
        flipped[at] ^= 4;
        for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
            std::ofstream(placeOf(keyFor(0)), std::ios::binary) << damaged;
            ASSERT_FALSE(store::load(keyFor(0)));
        }
    }
    std::ofstream(placeOf(keyFor(1)), std::ios::binary) << whole;
    ASSERT_FALSE(store::load(keyFor(1)));
}

TEST_F(StoreTest, whatWasUsedLongestAgoGoesFirstUnlessItIsInUse)
{
    store::setLimit("3500");
    const std::string bytes(1000, 'x');
    const store::Folder held = folderOf(keyFor(0), bytes);
    ageAll();
    store::save(keyFor(1), bytes);
    ageAll();
    store::save(keyFor(2), bytes);
    ageAll();
    ASSERT_TRUE(store::load(keyFor(1)));
    folderOf(keyFor(3), bytes);
    ASSERT_FALSE(store::load(keyFor(2)));
    ASSERT_TRUE(store::load(keyFor(1)) && store::find(keyFor(3)));
    store::clear();
    ASSERT_EQ(contentsOf(*held / "file"), bytes);
    ASSERT_FALSE(store::find(keyFor(3)));
}

TEST_F(StoreTest, entryBeyondTheLimitLastsOnlyWhileItIsHeld)
{
    store::setLimit("2kB");
    store::save(keyFor(0), "small");
    store::Folder large = folderOf(keyFor(1), std::string(3000, 'x'));
    const std::filesystem::path place = *large;
    ASSERT_EQ(contentsOf(place / "file").size(), 3000U);
    large.reset();
    ASSERT_FALSE(nameIsTaken(place));
    ASSERT_TRUE(store::load(keyFor(0)));
}

TEST_F(StoreTest, damagedEntryDeletesNoFileOfTheUsers)
{
    const std::filesystem::path folder = scratchFolder();
    for (const char* name : {"mine", ".tierscope-a-1.finished", ".tierscope-b-1.finished"})
        writeWholeFile(folder / name, "bytes");
    store::adopt(store::Key(store::Kind::Shards, 0), folder / ".tierscope-a-");
    store::adopt(store::Key(store::Kind::Shards, 1), folder / "");
    store::adopt(store::Key(store::Kind::Shards, 2), folder / "m");
    ASSERT_EQ(store::usage().bytes, 5U);
    store::clear();
    ASSERT_FALSE(nameIsTaken(folder / ".tierscope-a-1.finished"));
    ASSERT_TRUE(nameIsTaken(folder / "mine") && nameIsTaken(folder / ".tierscope-b-1.finished"));
}

TEST_F(StoreTest, threadsThatShareKeysGetWholeEntriesOrNone)
{
    store::setLimit("20kB");
    std::atomic<size_t> hits = 0;
    std::atomic<size_t> wrong = 0;
    parallelFor({4}, 2000, [&](size_t step, size_t /*worker*/) {
        std::mt19937 random(static_cast<unsigned>(step));
        const size_t number = random() % 12;
        const std::string bytes(500 * number + 1, static_cast<char>('a' + number));
        const bool writes = random() % 3 == 0;
        std::optional<std::string> found;
        if (number % 2 == 0 && writes)
            store::save(keyFor(number), bytes);
        else if (number % 2 == 0)
            found = store::load(keyFor(number));
        else if (const store::Folder folder = writes ? folderOf(keyFor(number), bytes) : store::find(keyFor(number)))
            found = contentsOf(*folder / "file");
        hits += found && !writes ? 1 : 0;
        wrong += found && found != bytes ? 1 : 0;
    });
    ASSERT_EQ(wrong, 0U);
    ASSERT_GT(hits, 100U);
}

} // namespace
} // namespace tierscope::testing
