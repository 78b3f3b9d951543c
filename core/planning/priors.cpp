#include "planning/priors.h"

#include "base/text.h"

namespace tierscope {
namespace {

/// Of a model with every layer at 4.5 bits.
constexpr double kUsualDivergence = 0.04;

/// The share of that damage which a role holds over all layers. It does not go by size, so the small value matrices of
/// grouped attention get more bits and the huge ones of routed experts fewer, as in llama.cpp's presets.
double shareOf(Role role)
{
    using enum Role;
    switch (role) {
    case AttentionQuery: return 0.045;
    case AttentionKey: return 0.055;
    case Embedding:
    case LayerInput:
    case Positions: return 0.05;
    case AttentionOutput: return 0.1;
    case MlpGate:
    case ExpertGate: return 0.14;
    case AttentionQkv: return 0.32;
    case OutputHead: return 0.4;
    default: return 0.24;
    }
}

/// What feedback leaves in a layer's output says too much of the MLP's last matrix, and too little of
/// the rest. From `scripts/bench priors`, which runs language models in llama.cpp.
double feedbackFactorOf(Role role)
{
    using enum Role;
    switch (role) {
    case ExpertDown: return 0.5;
    case MlpDown: return 0.75;
    case ExpertGate:
    case ExpertUp: return 1.15;
    case AttentionValue: return 1.3;
    case MlpGate:
    case MlpUp: return 1.45;
    case AttentionQuery:
    case AttentionKey:
    case StateSpaceIn:
    case AttentionOutput: return 1.6;
    case AttentionQkv:
    case Embedding: return 2;
    default: return 1;
    }
}

/// Nothing follows the last MLP to absorb its error, and the first one is nearly a part of the embedding.
double depthFactor(const Tensor& tensor, int lastLayer)
{
    const bool isMlp = tensor.role >= Role::MlpGate && tensor.role <= Role::ExpertDown;
    if (!isMlp || lastLayer < 2)
        return 1;
    if (tensor.layer == lastLayer)
        return 2.5;
    return tensor.layer == 0 ? 1.6 : 1;
}

const Tensor* finalNormOf(const Model& model)
{
    const Tensor* widest = nullptr;
    for (const Tensor& tensor : model.tensors()) {
        if (tensor.role == Role::Norm && tensor.layer < 0 && tensor.isDecodable() && !tensor.isInProjector
            && !contains(lowerCase(tensor.label), "emb") && (!widest || tensor.weights() > widest->weights()))
            widest = &tensor;
    }
    return widest;
}

/// Noise in the logits gives a KL divergence of half its variance at most. Measured heads come to a little over half of
/// that.
constexpr double kDivergencePerLogitNoise = 0.55 * 0.5;

/// Error in the head is such noise: the MSE times the summed squares of the final norm's output. Channels with a large
/// gain tend to carry large values too, so each is taken to have a mean square in proportion to its squared gain.
double headDamagePerMse(const Tensor& norm)
{
    double squares = 0;
    double fourths = 0;
    TileReader reader;
    for (const Tile& tile : tilesOf(norm)) {
        reader.forEachPiece(norm, tile, [&](const Piece& piece) {
            for (const double gain : std::span(piece.values, piece.extents.weights())) {
                squares += gain * gain;
                fourths += gain * gain * gain * gain;
            }
        });
    }
    const double damage = kDivergencePerLogitNoise * fourths / squares * static_cast<double>(norm.weights());
    return std::isfinite(damage) ? damage : 0;
}

} // namespace

bool hasTiedHead(const Model& model)
{
    // With a final norm and no head of its own, it must be.
    return finalNormOf(model) && std::ranges::none_of(model.tensors(), [&](const Tensor& tensor) {
               return tensor.role == Role::OutputHead && tensor.isAdjustable() && model.source().shapesOutputs(tensor);
           });
}

bool priorsHoldFor(const Model& model)
{
    return model.target().traits().hasFeedbackPriors && model.source().outline().architecture == "granitemoe";
}

std::vector<Prior> priorsOf(const Model& model)
{
    int lastLayer = 0;
    const bool isHeadTied = hasTiedHead(model);
    std::map<Role, double> counts;
    const Source& source = model.source();
    for (const Tensor& tensor : model.tensors()) {
        if (!tensor.isAdjustable() || !source.shapesOutputs(tensor))
            continue;
        lastLayer = std::max(lastLayer, tensor.layer);

        ++counts[tensor.role];
    }
    const Tensor* norm = finalNormOf(model);
    std::vector<Prior> priors;
    priors.reserve(model.tensors().size());
    for (const Tensor& tensor : model.tensors()) {
        const bool isTied = isHeadTied && tensor.role == Role::Embedding && source.shapesOutputs(tensor)
            && !tensor.name.starts_with("per_layer_");
        const Role role = isTied ? Role::OutputHead : tensor.role;
        // A role that only some layers have, such as the attention of a hybrid model, holds that much less.
        const double peers = std::max(counts[tensor.role], tensor.layer >= 0 ? lastLayer + 1.0 : 1.0);
        Prior& prior = priors.emplace_back(
            Prior{kUsualDivergence / kUsualFourBitError * shareOf(role) / peers * depthFactor(tensor, lastLayer)});
        if (model.target().traits().hasFeedbackPriors)
            prior.factorWithFeedback = feedbackFactorOf(role);
        if (role == Role::OutputHead && norm && norm->weights() == tensor.extents.columns) {
            prior.perMse = headDamagePerMse(*norm) * source.logitScale() * source.logitScale();
            prior.perLogitNoise = kDivergencePerLogitNoise * source.logitScale() * source.logitScale();
        }
    }
    return priors;
}

} // namespace tierscope
