#include "gguf/write/sample.h"

#include "base/hash.h"
#include "gguf/write/container.h"
#include "platform/output_file.h"
#include "tasks/task.h"
#include "tiers/codecs/codecs.h"

#include <fmt/format.h>

#include <random>

namespace tierscope::gguf {
namespace {

struct Matrix {
    std::string name;
    Extents2D extents;
    float deviation = 0.02F;
    /// One column in 97 is this many times larger than the rest.
    float outliers = 1;
};

void fillRow(const Matrix& matrix, size_t row, std::vector<float>& values)
{
    std::minstd_rand random(static_cast<uint32_t>(hashText(matrix.name, row)));
    // The sum of three uniform numbers is near enough to a normal one, and the same with every standard library.
    const auto normal = [&] {
        const uint64_t bits = random() * 0x9E3779B97F4A7C15;
        return (static_cast<float>((bits >> 48) + (bits >> 32 & 0xFFFF) + (bits >> 16 & 0xFFFF)) - 98302.5F) / 32768;
    };
    const float deviation = matrix.deviation * (1 + 0.2F * normal());
    const size_t loudColumn = hashText(matrix.name) % 97;
    for (size_t column = 0; column < values.size(); ++column) {
        const float value = normal();
        values[column] =
            deviation * value * (0.8F + 0.07F * value * value) * (column % 97 == loudColumn ? matrix.outliers : 1);
    }
}

void describe(Container& container, const SampleShape& shape)
{
    container.addText("general.architecture", "llama");
    container.addText("general.name", "Synthetic sample");
    container.addText("general.description", "Generated weights for trying Tierscope. The model was never trained.");
    container.addBool(kSyntheticKey, true);
    container.addInteger("general.file_type", 1);
    container.addInteger("llama.block_count", shape.layers);
    container.addInteger("llama.context_length", 512);
    container.addInteger("llama.embedding_length", shape.width);
    container.addInteger("llama.feed_forward_length", shape.mlpWidth);
    container.addInteger("llama.attention.head_count", shape.width / 64);
    container.addFloat("llama.attention.layer_norm_rms_epsilon", 1e-5F);

    // SentencePiece token types: 1 normal, 2 unknown, 3 control, 6 byte.
    std::vector<std::string> tokens{"<unk>", "<s>", "</s>"};
    std::vector<int32_t> types{2, 3, 3};
    for (uint32_t number = 0; tokens.size() < shape.vocabulary; ++number) {
        tokens.push_back(number < 256 ? fmt::format("<0x{:02X}>", number) : fmt::format("▁w{}", number));
        types.push_back(number < 256 ? 6 : 1);
    }
    container.addText("tokenizer.ggml.model", "llama");
    container.addTexts("tokenizer.ggml.tokens", tokens);
    container.addIntegers("tokenizer.ggml.token_type", types);
}

} // namespace

void writeSample(const std::filesystem::path& path, const SampleShape& shape)
{
    Container container;
    describe(container, shape);
    std::vector<Matrix> matrices;
    const auto addMatrix = [&](Matrix matrix) {
        container.addTensor(matrix.name, {matrix.extents.columns, matrix.extents.rows}, 1,
                            EncodedPlane{matrices.size(), 0, matrix.extents.weights() * 2});
        matrices.push_back(std::move(matrix));
    };
    const auto addNorm = [&](const std::string& name) {
        const std::vector<float> ones(shape.width, 1);
        container.addTensor(name, {shape.width}, 0,
                            std::string(reinterpret_cast<const char*>(ones.data()), ones.size() * sizeof(float)));
    };

    const size_t width = shape.width;
    addMatrix({"token_embd.weight", {shape.vocabulary, width}, 0.03F, 2});
    for (uint32_t layer = 0; layer < shape.layers; ++layer) {
        const auto name = [layer](const char* role) { return fmt::format("blk.{}.{}.weight", layer, role); };
        const float depth = static_cast<float>(layer) / static_cast<float>(shape.layers);
        const float atEnds = layer == 0 || layer + 1 == shape.layers ? 7 : 1;
        addNorm(name("attn_norm"));
        addMatrix({name("attn_q"), {width, width}, 0.03F - 0.012F * depth, atEnds});
        addMatrix({name("attn_k"), {width, width}, 0.035F - 0.015F * depth, atEnds});
        addMatrix({name("attn_v"), {width, width}, 0.012F + 0.014F * depth});
        addMatrix({name("attn_output"), {width, width}, 0.012F + 0.012F * depth, 2});
        addNorm(name("ffn_norm"));
        addMatrix({name("ffn_gate"), {shape.mlpWidth, width}, 0.024F});
        addMatrix({name("ffn_up"), {shape.mlpWidth, width}});
        addMatrix({name("ffn_down"), {width, shape.mlpWidth}, 0.018F + 0.006F * depth, layer == 1 ? 14 : atEnds});
    }
    addNorm("output_norm.weight");
    addMatrix({"output.weight", {shape.vocabulary, width}, 0.025F});

    const FileLayout layout = container.layOut(path);
    OutputFile file(path, layout.size());
    const CodecPtr half = codecs::f16();
    uint64_t offset = 0;
    for (const Segment& segment : layout.segments()) {
        if (const auto* literal = std::get_if<std::string>(&segment))
            file.write(offset, literal->data(), literal->size());
        if (const auto* plane = std::get_if<EncodedPlane>(&segment)) {
            constexpr size_t rowsPerJob = 64;
            const Matrix& matrix = matrices[plane->tensor];
            const size_t rowBytes = matrix.extents.columns * 2;
            parallelFor({}, (matrix.extents.rows + rowsPerJob - 1) / rowsPerJob, [&](size_t job, size_t) {
                const size_t rows = std::min(rowsPerJob, matrix.extents.rows - job * rowsPerJob);
                std::vector<float> values(matrix.extents.columns);
                std::vector<uint8_t> bytes(rows * rowBytes);
                for (size_t row = 0; row < rows; ++row) {
                    fillRow(matrix, job * rowsPerJob + row, values);
                    half->encode(values.data(), {1, values.size()}, {}, {&bytes[row * rowBytes]});
                }
                file.write(offset + job * rowsPerJob * rowBytes, bytes.data(), bytes.size());
            });
        }
        offset += sizeOf(segment);
    }
    file.commit();
}

} // namespace tierscope::gguf
