#pragma once

#include "model/source.h"
#include "onnx/graph_file.h"
#include "onnx/web/web_folder.h"
#include "onnx/weights/counterparts.h"

#include <deque>

namespace tierscope::onnx {

/// One or more graphs that make a model, with the folder around them.
class OnnxSource final : public Source {
public:
    OnnxSource(Contents contents, std::deque<GraphFile> graphs, WebFolder webFolder);

    const std::deque<GraphFile>& graphs() const { return m_graphs; }
    const GraphFile& graphOf(size_t tensor) const;
    const WebFolder& webFolder() const { return m_webFolder; }

    std::optional<Counterpart> counterpartOf(const Tensor& original) const override;
    OperatorGraph operatorGraph() const override;
    std::string loadLine() const override;
    std::optional<RuntimeDownload> runtime() const override;
    std::vector<std::filesystem::path> graphFiles() const override;
    std::vector<std::filesystem::path> graphFilesBeside(const std::filesystem::path& main) const override;
    std::vector<TappedModel> tapped(const std::filesystem::path& folder) const override;

private:
    std::deque<GraphFile> m_graphs;
    WebFolder m_webFolder;
    Counterparts m_counterparts{tensors()};
};

/// `path` is what the user named: the file, or the transformers.js folder around it. The first graph is the one that
/// gives the model's outputs.
std::unique_ptr<OnnxSource> readSource(const std::vector<InputFilePtr>& graphs, const FileTree& tree,
                                       const std::filesystem::path& place, const std::filesystem::path& name);

} // namespace tierscope::onnx
