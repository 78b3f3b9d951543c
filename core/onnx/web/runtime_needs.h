#pragma once

#include "onnx/file/skeleton.h"

namespace tierscope::onnx {

/// Works out the oldest runtimes that are known to load some graphs, from the operators and types that they use.
class RuntimeNeeds {
public:
    void add(const Skeleton& skeleton);
    RuntimeDownload result() const;

private:
    struct Need {
        /// The place in the client's list of versions. Past its end, no version will do.
        size_t version = 0;
        std::string why;
    };

    /// `feature` is a row of the table of versions.
    void require(size_t feature, const std::string& why);
    void addGraph(const GraphProto& graph, std::unordered_map<std::string_view, int>& types);

    Need m_native;
    Need m_page;
};

} // namespace tierscope::onnx
