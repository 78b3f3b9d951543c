// The fuzzer's targets, on seeded mutations of its seeds and on the inputs that once broke them.
#include "core/checks.h"
#include "fuzz/targets.h"

#include <random>
#include <set>

using namespace tierscope;
using namespace tierscope::testing;

namespace {

std::string mutated(std::string bytes, std::mt19937& random)
{
    for (size_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
        // Structure sits near the start.
        const size_t at = random() % std::min<size_t>(bytes.size(), random() % 2 == 0 ? 500 : SIZE_MAX);
        switch (random() % 8) {
        case 0: bytes.resize(at); break;
        case 1: bytes.erase(at, 1 + random() % 8); break;
        case 2: bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 16)); break;
        case 3: bytes[at] = random() % 2 == 0 ? '\0' : '\xFF'; break;
        default: bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8));
        }
    }
    return bytes;
}

std::set<std::filesystem::path> filesIn(const std::filesystem::path& folder)
{
    std::error_code missing;
    return {std::filesystem::directory_iterator(folder, missing), {}};
}

} // namespace

class MutationsTest : public ::testing::TestWithParam<std::string_view> { };

INSTANTIATE_TEST_SUITE_P(, MutationsTest, ::testing::ValuesIn(kFuzzTargets));

TEST_P(MutationsTest, anyInputIsUsedOrRefusedInASentence)
{
    const std::string_view target = GetParam();
    const std::filesystem::path seeds = TIERSCOPE_SEEDS;
    const std::filesystem::path scratch = scratchFolder();
    std::map<bool, int> outcomes;
    const auto faultOf = [&](const std::string& bytes) {
        return failureOf([&] { ++outcomes[runFuzzTarget(target, bytes, seeds, scratch)]; });
    };
    std::mt19937 random(11);
    for (const std::filesystem::path& seed : filesIn(seeds / target)) {
        const std::string bytes = contentsOf(seed);
        ASSERT_TRUE(runFuzzTarget(target, bytes, seeds, scratch)) << seed;
        for (int round = 0; round < (target == "folder" ? 100 : 1000); ++round)
            ASSERT_EQ(faultOf(mutated(bytes, random)), "");
    }
    for (const std::filesystem::path& found : filesIn(std::filesystem::path(TIERSCOPE_SAMPLES) / "fuzz" / target))
        ASSERT_EQ(faultOf(contentsOf(found)), "");
    ASSERT_TRUE(outcomes[true] > 20 && outcomes[false] > 20);
}
