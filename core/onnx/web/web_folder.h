#pragma once

#include "base/file_tree.h"
#include "model/layout.h"
#include "onnx/file/proto.h"

#include <nlohmann/json.hpp>

namespace tierscope::onnx {

/// A graph's file, and then those of its data.
using GraphPaths = std::vector<std::filesystem::path>;

/// How transformers.js loads a model: what a page fetches beside the graphs, what it must be told, and where.
class WebFolder {
public:
    /// `opened` is what the user named. A lone file has no companions.
    WebFolder(const FileTree& tree, const std::filesystem::path& opened, const std::vector<GraphPaths>& graphs,
              const GraphProto& main);

    const std::vector<InputFilePtr>& companions() const { return m_companions; }
    const std::vector<std::string>& notes() const { return m_notes; }
    bool hasConfig() const;
    /// Not an object if there is none.
    const nlohmann::json& config() const { return m_config; }

    /// Where the main graph goes, given a file, a folder or nothing.
    std::filesystem::path mainPathFor(const std::filesystem::path& output, std::string_view preset) const;
    /// Where each graph goes, given the main one's path.
    std::vector<std::filesystem::path> pathsBeside(const std::filesystem::path& main) const;

    /// Adds the load line, and where the graphs go to another folder's onnx/, all else that it needs to be ready.
    void complete(Layout& layout, const std::vector<GraphPaths>& graphs) const;
    std::string loadLine(const std::vector<GraphPaths>& graphs, bool configFits = false) const;

private:
    /// The main graph's usual name for a preset, or for a mix where that is empty.
    std::string usualName(std::string_view preset) const;
    bool isNewFolder(const std::filesystem::path& main) const;
    std::string modelClass() const;
    std::string dataOption(const std::vector<GraphPaths>& graphs, const std::filesystem::path& folder) const;
    Segment configFor(const std::filesystem::path& folder, const std::vector<GraphPaths>& graphs) const;

    /// Empty for a lone file.
    std::filesystem::path m_folder;
    std::vector<GraphPaths> m_graphs;
    std::vector<InputFilePtr> m_companions;
    /// Not an object for a lone file, or if it cannot be read.
    nlohmann::json m_config;
    std::vector<std::string> m_notes;
    bool m_hasPreprocessor = false;
    bool m_givesLogits = false;
    bool m_hasCache = false;
    bool m_hasHalfCache = false;
};

} // namespace tierscope::onnx
