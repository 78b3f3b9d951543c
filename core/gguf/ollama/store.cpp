// A store has manifests/HOST/NAMESPACE/NAME/TAG, which lists layers by their digests, and those in blobs/sha256-HEX.
#include "gguf/ollama/store.h"

#include "base/glob.h"
#include "base/text.h"
#include "gguf/ollama/modelfile.h"
#include "platform/local_file.h"
#include "platform/model_stores.h"
#include "storage/json_file.h"

#include <fmt/format.h>

namespace tierscope::gguf {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLayerType = "application/vnd.ollama.image.";
constexpr int kManifestDepth = 4;

/// Without the usual host and namespace.
std::string shortened(std::string name)
{
    for (const std::string_view usual : {"registry.ollama.ai/", "library/"}) {
        if (name.starts_with(usual))
            name.erase(0, usual.size());
    }
    return name;
}

class ManifestReader {
public:
    explicit ManifestReader(const InputFilePtr& manifest)
        : m_path(manifest->location())
        , m_fields(m_path)
        , m_blobs(fs::canonical(m_path))
    {
        while (m_blobs.has_relative_path() && m_blobs.filename() != "manifests")
            m_blobs = m_blobs.parent_path();
        if (!m_blobs.has_relative_path())
            failOn(m_path, "this manifest is outside Ollama's store, so its blobs cannot be found");
        m_blobs.replace_filename("blobs");
        const nlohmann::json root = parseJson(readText(*manifest), m_path);
        for (const nlohmann::json& layer : m_fields.list(root, "layers")) {
            if (const std::string type = m_fields.text(layer, "mediaType"); type.starts_with(kLayerType))
                take(type.substr(kLayerType.size()), layer);
        }
        if (!weights)
            failOn(m_path, "this Ollama model has no GGUF weights on this machine");
        const nlohmann::json config = jsonIn(m_fields.object(root, "config"));
        for (const auto& [directive, key] : {std::pair("RENDERER", "renderer"), {"PARSER", "parser"}}) {
            if (const std::string name = m_fields.text(config, key); !name.empty())
                addLine(directive, name);
        }
        if (const std::string version = m_fields.text(config, "requires"); isPlainWord(version, ".-"))
            modelfile += fmt::format("REQUIRES {}\n", version);
    }

    InputFilePtr weights;
    std::string modelfile;
    Attachments attachments;
    std::vector<std::string> notes;

private:
    InputFilePtr blobOf(const nlohmann::json& layer) const
    {
        std::string digest = m_fields.text(layer, "digest");
        constexpr size_t start = std::string_view("sha256:").size();
        if (!globMatches("sha256[:-]*", digest) || digest.size() != start + 64
            || digest.find_first_not_of("0123456789abcdef", start) != std::string::npos)
            failOn(m_path, fmt::format(R"("{}" is not a SHA-256 digest)", digest));
        digest[start - 1] = '-';
        if (std::error_code ignored; !fs::exists(m_blobs / digest, ignored))
            failOn(m_path, fmt::format("its blob {} is missing, so pull the model again", digest));
        return std::make_shared<LocalFile>(m_blobs / digest);
    }

    nlohmann::json jsonIn(const nlohmann::json& layer) const
    {
        const InputFilePtr blob = blobOf(layer);
        return parseJson(readText(*blob), blob->location());
    }

    void addLine(const std::string& directive, std::string_view value)
    {
        if (const std::optional<std::string> line = modelfileLine(directive, value))
            modelfile += *line;
        else
            notes.push_back(fmt::format(
                "A Modelfile cannot hold the quotes in this model's {}, so an export's will lack it.", directive));
    }

    void addParameter(const std::string& key, const nlohmann::json& value)
    {
        if (key.empty() || globMatches("*[!a-z0-9_]*", key) || value.is_structured() || value.is_null())
            notes.push_back(fmt::format("An export's Modelfile will lack the parameter {}.", printable(key)));
        else if (value.is_string())
            addLine("PARAMETER " + key, value.get<std::string>());
        else
            modelfile += fmt::format("PARAMETER {} {}\n", key, value.dump());
    }

    void take(const std::string& kind, const nlohmann::json& layer)
    {
        static const std::map<std::string_view, std::string> texts{
            {"template", "TEMPLATE"}, {"prompt", "TEMPLATE"}, {"system", "SYSTEM"}, {"license", "LICENSE"}};
        if (kind == "model") {
            weights = blobOf(layer);
        } else if (kind == "projector" || kind == "adapter") {
            // An export gets a copy, since a path into this store would be no use elsewhere, and give away a folder.
            const InputFilePtr blob = blobOf(layer);
            const std::string name =
                fmt::format("{}-{}.gguf", kind, blob->name().substr(blob->name().find('-') + 1, 12));
            attachments[name] = blob;
            addLine(kind == "adapter" ? "ADAPTER" : "FROM", "./" + name);
        } else if (const auto text = texts.find(kind); text != texts.end()) {
            const InputFilePtr blob = blobOf(layer);
            addLine(text->second, blob->size() > 0 ? readText(*blob) : "");
        } else if (kind == "params") {
            const nlohmann::json parameters = jsonIn(layer);
            for (const auto& [key, values] : parameters.items()) {
                for (const nlohmann::json& value : values)
                    addParameter(key, value);
            }
        } else if (kind == "messages") {
            for (const nlohmann::json& message : jsonIn(layer)) {
                if (const std::string role = m_fields.text(message, "role");
                    role == "system" || role == "user" || role == "assistant")
                    addLine("MESSAGE " + role, m_fields.text(message, "content"));
            }
        } else {
            notes.push_back(fmt::format("An export's Modelfile will lack this model's {} layer.", printable(kind)));
        }
    }

    fs::path m_path;
    JsonFields m_fields;
    fs::path m_blobs;
};

} // namespace

std::vector<OllamaModel> installedOllamaModels()
{
    std::map<std::string, fs::path> byName;
    for (const fs::path& store : ollamaStores()) {
        std::error_code ignored;
        for (fs::recursive_directory_iterator
                 entry(store / "manifests", fs::directory_options::skip_permission_denied, ignored),
             end;
             entry != end; entry.increment(ignored)) {
            const fs::path place = entry->path().lexically_relative(store / "manifests");
            if (entry.depth() == kManifestDepth - 1 && entry->is_regular_file(ignored)
                && !place.filename().string().starts_with('.'))
                byName.emplace(shortened(place.parent_path().generic_string()) + ":" + place.filename().string(),
                               entry->path());
        }
    }
    std::vector<OllamaModel> models;
    models.reserve(byName.size());
    for (const auto& [name, manifest] : byName)
        models.push_back({printable(name), manifest});
    return models;
}

fs::path ollamaManifestOf(std::string_view name)
{
    std::string wanted = shortened(lowerCase(trimmed(name)));
    if (wanted.find(':', wanted.rfind('/') + 1) == std::string::npos)
        wanted += ":latest";
    std::vector<std::string> names;
    for (const OllamaModel& model : installedOllamaModels()) {
        if (equalsIgnoringCase(model.name, wanted))
            return model.manifest;
        names.push_back(model.name);
    }
    // Other tags of the same model are the likeliest to be meant.
    std::ranges::stable_partition(names, [&](const std::string& other) {
        return lowerCase(other).starts_with(wanted.substr(0, wanted.rfind(':')));
    });
    failOn("ollama:" + std::string(name),
           names.empty() ? fmt::format("Ollama has no models in {}; OLLAMA_MODELS names another store",
                                       ollamaStores().front().string())
                         : fmt::format("Ollama has no such model; it has {}", listOf(names)));
}

bool looksLikeManifest(std::string_view head)
{
    return trimmed(head).starts_with('{') && contains(head, R"("schemaVersion")");
}

std::unique_ptr<GgufSource> readOllamaSource(const InputFilePtr& manifest)
{
    const ManifestReader reader(manifest);
    const fs::path place = fs::canonical(manifest->location());
    const std::string tag = place.filename() == "latest" ? "" : "-" + place.filename().string();
    return readSource(reader.weights, manifest->location(), [&](Source::Contents& contents, Description& description) {
        contents.defaultOutputPath =
            outsideStores(place.parent_path() / (place.parent_path().filename().string() + tag + ".gguf"));
        append(contents.notes, reader.notes);
        description.modelfile = reader.modelfile;
        description.attachments = reader.attachments;
    });
}

} // namespace tierscope::gguf
