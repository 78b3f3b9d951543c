#include "actions/open.h"
#include "core/weights.h"
#include "model/tile_reader.h"
#include "support/ggml_oracle.h"
#include "support/suites.h"

#include <numeric>

using namespace tierscope;
using namespace tierscope::testing;

/// Our codecs against libggml's.
class GgmlTest : public QObject {
    Q_OBJECT

    static RoundTrip throughGgml(const Tier& tier, const Values& values, size_t columns, const Values& importance)
    {
        const GgmlOracle oracle(tier);
        RoundTrip trip{std::vector<uint8_t>(oracle.rowBytes(values.size())), Values(values.size())};
        oracle.encode(values.data(), {values.size() / columns, columns}, importance, trip.bytes.data());
        oracle.decode(trip.bytes.data(), values.size(), trip.decoded.data());
        score(trip, values, importance);
        return trip;
    }

private slots:
    void sizesAgree()
    {
        for (const Tier* tier : tiersSharedWithGgml())
            QCOMPARE(tier->codec()->rowBytes(768)[0], GgmlOracle(*tier).rowBytes(768));
    }

    void anyBytesDecodeBitForBit()
    {
        constexpr size_t count = 65536;
        for (const Tier* tier : tiersSharedWithGgml()) {
            // For the float types, the pairs of bytes count through every pattern.
            std::vector<uint16_t> pairs(count);
            std::iota(pairs.begin(), pairs.end(), 0);
            for (uint16_t& pair : pairs)
                pair = tier->codec()->traits().isFloat ? pair : static_cast<uint16_t>(hashBytes(&pair, sizeof pair));
            auto* bytes = reinterpret_cast<uint8_t*>(pairs.data());
            Values expected(count);
            GgmlOracle(*tier).decode(bytes, count, expected.data());
            onEveryTarget([&](const std::string& target) {
                Values decoded(count);
                tier->codec()->decode({bytes}, {1, count}, 1, decoded.data());
                QVERIFY2(bitsOf(decoded) == bitsOf(expected), (std::string(tier->name) + " on " + target).c_str());
            });
        }
    }

    void floatsEncodeToTheSameBytes()
    {
        Values values;
        for (const float deviation : {1e-7F, 1e-5F, 0.02F, 3000.0F})
            std::ranges::copy(gaussian(4096, deviation), std::back_inserter(values));
        for (const char* name : {"F16", "BF16"}) {
            const Tier& tier = ggufFormat().tierNamed(name);
            onEveryTarget([&](const std::string&) {
                QVERIFY(throughCodec(*tier.codec(), values, 256).bytes == throughGgml(tier, values, 256, {}).bytes);
            });
        }
    }

    void errorOnRealWeightsIsNoHigher_data()
    {
        QTest::addColumn<QString>("name");
        QTest::newRow("gpt2") << "gpt2";
        QTest::newRow("smollm2") << "smollm2";
    }

    void errorOnRealWeightsIsNoHigher()
    {
        const QFETCH(QString, name);
        const ModelPtr model = openModel(fixture(qPrintable(name + "-F16.gguf")));
        const auto matrix = openImportance(fixture(qPrintable(name + ".imatrix")), *model);
        std::map<std::pair<const Tier*, bool>, std::pair<double, double>> sums;
        TileReader reader;
        for (size_t index = 0; index < model->tensors().size(); ++index) {
            const Tensor& tensor = model->tensors()[index];
            if (!matrix->covers(index))
                continue;
            const Values importance(matrix->row(index, 0).begin(), matrix->row(index, 0).end());
            reader.forEachPiece(tensor, {tensor.extents.rows / 2, 20}, [&](const Piece& piece) {
                for (const Tier* tier : tiersSharedWithGgml()) {
                    for (const Values& steering : {Values(), importance}) {
                        if (piece.extents.columns % tier->codec()->traits().columnMultiple != 0
                            || (steering.empty() && GgmlOracle(*tier).needsImportance()))
                            continue;
                        // ggml takes a second over a million weights of a grid tier.
                        const Values values(piece.values,
                                            piece.values
                                                + (tier->isGrid() ? 2 : piece.extents.rows) * piece.extents.columns);
                        auto& [ours, theirs] = sums[{tier, !steering.empty()}];
                        ours += throughCodec(*tier->codec(), values, piece.extents.columns, steering).weightedError;
                        theirs += throughGgml(*tier, values, piece.extents.columns, steering).weightedError;
                    }
                }
            });
        }
        QCOMPARE(sums.size(), 2 * tiersSharedWithGgml().size() - 3);
        for (const auto& [key, errors] : sums) {
            // Q8_0 has no search on either side, so on a sample its weighted error is a toss-up.
            const double slack = key.first->name == "Q8_0" && key.second ? 1.03 : 1.000001;
            QVERIFY2(errors.first <= errors.second * slack,
                     qPrintable(QString("%1, importance %2: %3")
                                    .arg(std::string(key.first->name).c_str())
                                    .arg(key.second)
                                    .arg(errors.first / errors.second)));
        }
    }
};

TIERSCOPE_SUITE("ggml", GgmlTest);
#include "ggml_test.moc"
