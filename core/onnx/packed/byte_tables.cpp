#include "onnx/packed/byte_tables.h"

#include "tiers/minifloat.h"

namespace tierscope::onnx {
namespace {

ByteTable tableOf(const char* name, const Shape& shape, float (*value)(unsigned byte, unsigned place))
{
    ByteTable table{name, shape};
    for (unsigned byte = 0; byte < shape.front(); ++byte) {
        for (unsigned place = 0; place < (shape.size() > 1 ? shape[1] : 1); ++place)
            table.values.push_back(value(byte, place));
    }
    return table;
}

unsigned nibbleAt(unsigned byte, unsigned place)
{
    return byte >> (4 * place) & 15;
}

float bnbFp4At(unsigned byte, unsigned place)
{
    constexpr std::array<float, 8> twelfths{0, 0.0625F, 8, 12, 4, 6, 2, 3};
    const unsigned code = nibbleAt(byte, 1 - place);
    return twelfths[code & 7] / (code < 8 ? 12.0F : -12.0F);
}

float nf4At(unsigned byte, unsigned place)
{
    constexpr std::array<float, 16> quantiles{
        -1,        -.6961928F, -.52507305F, -.39491749F, -.28444138F, -.18477343F, -.09105004F, 0,
        .0795803F, .1609302F,  .2461123F,   .33791524F,  .44070983F,  .562617F,    .72295684F,  1};
    return quantiles[nibbleAt(byte, 1 - place)];
}

} // namespace

const ByteTables& byteTables()
{
    static const ByteTables tables{
        tableOf("nibbles", {256, 2},
                [](unsigned byte, unsigned place) { return static_cast<float>(nibbleAt(byte, place)) - 8; }),
        tableOf("trits", {243, kTritsPerByte}, tritOf),
        tableOf("e2m1", {256, 2}, [](unsigned byte, unsigned place) { return e2m1ToFloat(nibbleAt(byte, place)); }),
        tableOf("e4m3", {256}, [](unsigned byte, unsigned) { return e4m3ToFloat(byte); }),
        tableOf("bnb fp4", {256, 2}, bnbFp4At),
        tableOf("nf4", {256, 2}, nf4At)};
    return tables;
}

} // namespace tierscope::onnx
