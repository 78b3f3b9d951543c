#pragma once

#include "base/input_file.h"
#include "tiers/codec.h"

#include <optional>
#include <variant>
#include <vector>

namespace tierscope {

/// One plane of a tensor's encoding.
struct EncodedPlane {
    /// The plane that holds the f32 of Codec::TensorScale::Stored.
    static constexpr size_t kTensorScale = kMaxPlanes;

    size_t tensor = 0;
    size_t plane = 0;
    uint64_t size = 0;
    /// Written column after column. Only for a plane of one value per weight.
    bool transposed = false;
};

struct Padding {
    uint64_t size = 0;
};

/// Literal bytes, a copy from the source, a plane to encode, or zeros.
using Segment = std::variant<std::string, Extent, EncodedPlane, Padding>;

uint64_t sizeOf(const Segment& segment);

class FileLayout {
public:
    explicit FileLayout(std::filesystem::path path = {})
        : m_path(std::move(path))
    {
    }

    const std::filesystem::path& path() const { return m_path; }
    const std::vector<Segment>& segments() const { return m_segments; }
    uint64_t size() const { return m_size; }

    void append(Segment segment);
    void padTo(uint64_t alignment);

private:
    std::filesystem::path m_path;
    std::vector<Segment> m_segments;
    uint64_t m_size = 0;
};

/// What a model is run with, where that is a download of its own.
struct RuntimeDownload {
    struct Need {
        std::string client;
        /// The oldest that is known to load the model, or empty if none is.
        std::string version;
        /// What rules out older ones, if anything does.
        std::string why;
    };

    std::string name;
    /// Not part of the model's download: it is the same for every model.
    uint64_t bytes = 0;
    std::vector<Need> needs;
};

/// The files that a plan writes. The size preview is their total, and export fills them in.
struct Layout {
    /// The file to load comes first.
    std::vector<FileLayout> files;
    /// What the user should know before shipping it, a sentence each.
    std::vector<std::string> notes;
    /// Where these take the place of the model's own. One that is there already, byte for byte, is left as it is.
    std::vector<FileLayout> companions;
    /// To be created if it is missing. Empty for none.
    std::filesystem::path folder;
    /// A line to paste that loads the model from these files.
    std::string loadLine;
    std::optional<RuntimeDownload> runtime;
    /// Why it must not be written, as an error's message.
    std::string refusal;
};

} // namespace tierscope
