#include "onnx/web/graph_names.h"

#include "base/text.h"
#include "onnx/weights/naming.h"
#include "platform/model_stores.h"

#include <algorithm>
#include <map>

namespace tierscope::onnx {
namespace {

using GraphsByBase = std::map<std::string, std::filesystem::path, std::less<>>;

/// The graphs that transformers.js loads for one kind of model.
struct GraphSet {
    /// The first gives the model's outputs.
    std::vector<std::string_view> needed;
    std::vector<std::string_view> optional;
};

/// The first that a folder has in full is taken. Its other graphs, such as the two halves of a merged decoder or the
/// towers of CLIP, repeat the same weights for other uses.
const std::vector<GraphSet>& graphSets()
{
    static const std::vector<GraphSet> sets{
        {{"decoder_model_merged", "embed_tokens"}, {"encoder_model", "vision_encoder", "audio_encoder"}},
        {{"decoder_model_merged", "text_encoder", "encodec_decode"}},
        {{"decoder_model_merged", "encoder_model"}},
        {{"decoder_model", "encoder_model"}, {"decoder_with_past_model"}},
        {{"prompt_encoder_mask_decoder", "vision_encoder"}},
        {{"language_model", "prepare_inputs_embeds"}, {"lm_head", "gen_head", "gen_img_embeds", "image_decode"}},
        {{"language_model", "embed_tokens"}, {"speech_encoder", "conditional_decoder"}},
        {{"voice_decoder", "text_encoder", "latent_denoiser"}},
        {{"model", "prepare_inputs_embeds"}, {"vision_encoder"}},
        {{"text_model", "vision_model"}},
        {{"decoder_model_merged"}},
    };
    return sets;
}

GraphsByBase mostPreciseIn(const FileTree& tree, const std::filesystem::path& place)
{
    GraphsByBase graphs;
    for (const std::filesystem::path& path : tree.entriesOf(place)) {
        // macOS leaves "._" files beside those that it copies.
        if (!equalsIgnoringCase(path.extension().string(), ".onnx") || path.filename().string().starts_with('.'))
            continue;
        const VariantName name = variantOf(path);
        if (const auto [known, isNew] = graphs.try_emplace(name.base, path); name.rank < variantOf(known->second).rank)
            known->second = path;
    }
    return graphs;
}

} // namespace

std::filesystem::path tidy(const std::filesystem::path& folder)
{
    return ((isOnHub(folder) ? folder : std::filesystem::absolute(folder.empty() ? "." : folder)) / "")
        .lexically_normal()
        .parent_path();
}

std::filesystem::path pageRootOf(const FileTree& tree, const std::filesystem::path& folder)
{
    const bool isSubfolder =
        tidy(folder).filename() == "onnx" && !tree.isFile(folder / "config.json") && !tree.isFolder(folder / "onnx");
    return isSubfolder ? tidy(folder).parent_path() : folder;
}

FolderGraphs graphsInFolder(const FileTree& tree, const std::filesystem::path& folder)
{
    GraphsByBase graphs = mostPreciseIn(tree, folder / "onnx");
    if (graphs.empty())
        graphs = mostPreciseIn(tree, folder);
    const auto has = [&](std::string_view base) { return graphs.contains(base); };
    FolderGraphs found;
    const auto take = [&](const std::vector<std::string_view>& bases) {
        for (const std::string_view base : bases) {
            if (const auto graph = graphs.find(base); graph != graphs.end())
                found.files.push_back(graph->second);
        }
    };
    const bool isForPage = tree.isFile(pageRootOf(tree, folder) / "config.json");
    for (const GraphSet& set : graphSets()) {
        const bool yieldsToModel = has("model") && (set.needed.size() == 1 || set.needed.front() == "text_model");
        if (std::ranges::all_of(set.needed, has) && !yieldsToModel) {
            take(set.needed);
            take(set.optional);
            return found;
        }
    }
    if (has("model") && (isForPage || has("decoder_model_merged") || has("text_model"))) {
        take({"model", "vision_encoder", "audio_encoder"});
        return found;
    }
    for (const auto& [base, path] : graphs)
        found.files.insert(contains(base, "decoder") ? found.files.begin() : found.files.end(), path);
    found.isOneModel = found.files.size() < 2 || isForPage;
    return found;
}

} // namespace tierscope::onnx
