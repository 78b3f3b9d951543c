#pragma once

#include "base/file_tree.h"

namespace tierscope {

/// A folder or a repository holds more than one model, so the user has to choose.
class SeveralModels : public Error {
public:
    struct Choice {
        /// Within the folder, fit to print.
        std::string label;
        /// What opens it.
        std::filesystem::path name;
        /// Of all its shards.
        uint64_t bytes = 0;
    };

    SeveralModels(const std::string& message, std::vector<Choice> choices)
        : Error(message)
        , m_choices(std::make_shared<const std::vector<Choice>>(std::move(choices)))
    {
    }

    const std::vector<Choice>& choices() const { return *m_choices; }

private:
    std::shared_ptr<const std::vector<Choice>> m_choices;
};

/// What a name stands for.
struct FoundModel {
    std::shared_ptr<const FileTree> tree;
    /// The file or folder in that tree.
    std::filesystem::path place;
    /// What opens the very same again.
    std::filesystem::path name;
    /// The file to load comes first, and any others are further graphs of the same model.
    std::vector<std::filesystem::path> files;
};

/// Takes a file, a folder, a model's own JSON, "ollama:NAME", "hf:OWNER/REPO" or a Hub address.
FoundModel findModel(const std::filesystem::path& named);

/// The safetensors that an adapter was trained on: those beside it, or else those that it names, here or on the Hub.
FoundModel findBaseOf(const FoundModel& adapter, const std::string& name, const std::string& revision);
/// Whether it is a name or a JSON file that stands for a model, and so is no plan. The network is not touched.
bool describesModel(const std::filesystem::path& path);
/// Whether opening it would use the network.
bool isRemoteName(const std::filesystem::path& named);
/// A Hub name with no revision takes that of a plan for the same repository. Any other name stays as it is.
std::filesystem::path atRevisionOfPlan(const std::filesystem::path& named, const std::filesystem::path& plan);

/// What other programs on this machine have downloaded, by the names that open them.
std::vector<std::string> installedModels();

} // namespace tierscope
