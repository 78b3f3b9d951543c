// The fuzzer's targets, on seeded mutations of its seeds and on the inputs that once broke them.
#include "fuzz/targets.h"
#include "support/suites.h"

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

class Mutations : public QObject {
    Q_OBJECT

private slots:
    void anyInputIsUsedOrRefusedInASentence_data()
    {
        QTest::addColumn<QString>("target");
        for (const std::string_view target : kFuzzTargets)
            QTest::newRow(std::string(target).c_str()) << QString::fromStdString(std::string(target));
    }

    void anyInputIsUsedOrRefusedInASentence()
    {
        QFETCH(const QString, target);
        const std::filesystem::path seeds = TIERSCOPE_SEEDS;
        const std::filesystem::path scratch = scratchFolder();
        std::map<bool, int> outcomes;
        const auto faultOf = [&](const std::string& bytes) {
            return failureOf([&] { ++outcomes[runFuzzTarget(target.toStdString(), bytes, seeds, scratch)]; });
        };
        std::mt19937 random(11);
        for (const std::filesystem::path& seed : filesIn(seeds / target.toStdString())) {
            const std::string bytes = contentsOf(seed);
            QVERIFY2(runFuzzTarget(target.toStdString(), bytes, seeds, scratch), seed.c_str());
            for (int round = 0; round < 1000; ++round)
                QCOMPARE(faultOf(mutated(bytes, random)), "");
        }
        for (const std::filesystem::path& found :
             filesIn(std::filesystem::path(TIERSCOPE_SAMPLES) / "fuzz" / target.toStdString()))
            QCOMPARE(faultOf(contentsOf(found)), "");
        QVERIFY(outcomes[true] > 20 && outcomes[false] > 20);
    }
};

TIERSCOPE_SUITE("mutations", Mutations);
#include "mutations_test.moc"
