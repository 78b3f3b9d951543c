#include "export/file_filler.h"

#include "analysis/analysis.h"
#include "base/text.h"
#include "export/non_finite.h"

#include <fmt/format.h>

#include <mutex>
#include <set>

namespace tierscope {
namespace {

constexpr uint64_t kCopyBytes = uint64_t{1} << 21;
constexpr std::string_view kNonFiniteKept = "NaN or infinite weights were kept as they are";

struct Destination {
    /// Null where the bytes are there already.
    const OutputSet* files = nullptr;
    size_t file = 0;
    uint64_t offset = 0;

    void write(uint64_t start, const void* bytes, size_t count) const
    {
        if (files)
            files->write(file, offset + start, bytes, count);
    }
};

struct EncodedTensor {
    /// The tensor in the orientation that it is encoded in.
    Tensor tensor;
    CodecPtr codec;
    std::string_view tierName;
    std::array<Destination, kMaxPlanes + 1> planes;
    /// The first plane is one byte per weight, written column after column.
    bool transposesCodes = false;
    /// The first unfinished file that has any of it.
    std::optional<size_t> file;
};

struct CopyJob {
    Extent from;
    /// Nothing for floats that are only looked through, because they reach the file in some other way.
    std::optional<Destination> to;
    /// The tensor whose floats these are, if they are any.
    std::optional<size_t> floatsOf;
};

struct EncodeJob {
    size_t tensor;
    /// One without rows only prepares the tensor's feedback.
    Tile tile;
};

void transposeBytes(const uint8_t* in, Extents2D extents, uint8_t* out)
{
    constexpr size_t band = 16;
    for (size_t first = 0; first < extents.rows; first += band) {
        const size_t end = std::min(first + band, extents.rows);
        for (size_t column = 0; column < extents.columns; ++column) {
            for (size_t row = first; row < end; ++row)
                out[column * extents.rows + row] = in[row * extents.columns + column];
        }
    }
}

class Filler {
public:
    Filler(const Model& model, const Plan& plan, const Task& task)
        : m_model(model)
        , m_plan(plan)
        , m_task(task)
        , m_workspaces(task.threads)
    {
        for (size_t index = 0; index < model.tensors().size(); ++index) {
            const Tensor& tensor = model.tensors()[index];
            if (tensor.isDecodable() && !tensor.isQuantised() && !model.target().encodedTier(index, plan))
                m_keptFloats.emplace(keyOf(tensor.storage.bytes), index);
        }
    }

    void addFile(const FileLayout& layout, Destination at)
    {
        m_work.emplace_back();
        if (at.files && !m_firstUnfinished)
            m_firstUnfinished = at.file;
        for (const Segment& segment : layout.segments()) {
            if (const auto* literal = std::get_if<std::string>(&segment))
                at.write(0, literal->data(), literal->size());
            if (const auto* plane = std::get_if<EncodedPlane>(&segment))
                addPlane(*plane, at);
            if (const auto* extent = std::get_if<Extent>(&segment)) {
                const auto floats = m_keptFloats.extract(keyOf(*extent));
                if (at.files)
                    addCopy({*extent, at, floats ? std::optional(floats.mapped()) : std::nullopt}, at.file);
            }
            at.offset += sizeOf(segment);
        }
    }

    void prepare()
    {
        const std::optional<size_t> first = m_firstUnfinished;
        if (!first)
            return;
        for (const auto& [key, index] : m_keptFloats)
            addCopy({m_model.tensors()[index].storage.bytes, std::nullopt, index}, *first);
        for (const auto& [index, encoded] : m_encoded) {
            if (!encoded.file)
                continue;
            m_work[*encoded.file].tensors.push_back(index);
            m_total += encodeCost(index, encoded.tensor.weights());
        }
        // In the source's order, a download can be hashed as it comes.
        for (FileWork& work : m_work) {
            std::ranges::sort(work.tensors, {}, [&](size_t index) {
                const Tensor& tensor = m_model.tensors()[index];
                return std::tuple(tensor.file, tensor.fileOffset.value_or(tensor.storage.bytes.offset), index);
            });
        }
    }

    /// Returns whether it went without a warning.
    bool fill(size_t file)
    {
        const FileWork& work = m_work[file];
        m_hasWarned = false;
        for (const size_t index : work.tensors)
            prepareEncoder(index, m_encoded.at(index));
        const std::vector<EncodeJob> jobs = encodeJobs(work.tensors);
        parallelFor(withinMemory(work.tensors), jobs.size() + work.copies.size(), [&](size_t job, size_t worker) {
            if (job < jobs.size())
                encode(jobs[job], m_workspaces[worker]);
            else
                copy(work.copies[job - jobs.size()], m_workspaces[worker]);
        });
        m_encoders.clear();
        m_model.source().checkUnchanged();
        m_task.throwIfCancelled();
        return !m_hasWarned;
    }

    std::vector<std::string> notes() const
    {
        std::vector<std::string> notes;
        notes.reserve(m_warnings.size());
        for (const auto& [what, tensors] : m_warnings) {
            std::vector<std::string> ids;
            for (const size_t index : tensors)
                ids.push_back(m_model.tensors()[index].id);
            notes.push_back(fmt::format("{} in {}.", what, listOf(ids)));
        }
        return notes;
    }

private:
    struct FileWork {
        std::vector<size_t> tensors;
        std::vector<CopyJob> copies;
    };

    using ExtentKey = std::tuple<const ByteSource*, uint64_t, uint64_t>;

    static ExtentKey keyOf(const Extent& extent) { return {extent.source.get(), extent.offset, extent.size}; }
    static double copyCost(uint64_t bytes) { return static_cast<double>(bytes) / 4; }
    double encodeCost(size_t tensor, uint64_t weights) const
    {
        const Codec::Traits& traits = m_encoded.at(tensor).codec->traits();
        const bool usesFeedback = traits.takesFeedback && m_plan.options.hasFeedback(tensor);
        return static_cast<double>(weights) * (traits.isGrid ? 10 : usesFeedback ? 5 : 1);
    }

    /// Each tensor's feedback is prepared while the one before it is encoded.
    std::vector<EncodeJob> encodeJobs(const std::vector<size_t>& tensors) const
    {
        std::vector<EncodeJob> jobs;
        std::vector<EncodeJob> waiting;
        for (const size_t index : tensors) {
            const TensorEncoder& encoder = m_encoders.at(index);
            if (encoder.usesFeedback())
                jobs.push_back({index, {}});
            jobs.insert(jobs.end(), waiting.begin(), waiting.end());
            waiting.clear();
            for (const Tile& tile : tilesOf(m_encoded.at(index).tensor, encoder.tileSize()))
                waiting.push_back({index, tile});
        }
        jobs.insert(jobs.end(), waiting.begin(), waiting.end());
        return jobs;
    }

    /// With feedback a thread holds many whole rows several times over, so very long rows get fewer threads.
    Task withinMemory(const std::vector<size_t>& tensors) const
    {
        constexpr size_t mostBytes = size_t{160} << 20;
        constexpr size_t bytesPerColumn = FeedbackSchedule::kRowsAtOnce * 5 * sizeof(float);
        Task task = m_task;
        for (const size_t index : tensors) {
            if (m_encoders.at(index).usesFeedback())
                task.threads = std::clamp<size_t>(
                    mostBytes / bytesPerColumn / m_encoded.at(index).tensor.extents.columns, 1, task.threads);
        }
        return task;
    }

    void addCopy(const CopyJob& whole, size_t file)
    {
        for (uint64_t done = 0; done < whole.from.size; done += kCopyBytes) {
            CopyJob& part = m_work[file].copies.emplace_back(whole);
            part.from.offset += done;
            part.from.size = std::min(kCopyBytes, whole.from.size - done);
            if (part.to)
                part.to->offset += done;
        }
        m_total += copyCost(whole.from.size);
    }

    void addPlane(const EncodedPlane& plane, Destination at)
    {
        const auto [entry, isNew] = m_encoded.try_emplace(plane.tensor);
        EncodedTensor& encoded = entry->second;
        if (isNew) {
            const Tier& tier = *m_model.target().encodedTier(plane.tensor, m_plan);
            encoded = {m_model.tensors()[plane.tensor],
                       m_model.target().offer(plane.tensor, tier, m_plan.options).codec, tier.name};
        }
        encoded.planes[plane.plane] = at;
        if (at.files && !encoded.file)
            encoded.file = at.file;
        if (plane.transposed && encoded.codec->traits().isFloat) {
            // Floats are converted one by one, so the stored order will do.
            encoded.tensor.storage.transposed = false;
            std::swap(encoded.tensor.extents.rows, encoded.tensor.extents.columns);
        } else if (plane.transposed) {
            encoded.transposesCodes = true;
        }
    }

    void prepareEncoder(size_t index, const EncodedTensor& encoded)
    {
        const Codec::TensorScale kind = encoded.codec->traits().tensorScale;
        const Statistics statistics = kind == Codec::TensorScale::None
            ? Statistics()
            : surveyTensor(encoded.tensor, 0, m_task, m_workspaces).statistics;
        const float scale =
            m_encoders.try_emplace(index, index, encoded.codec, m_plan.options, statistics).first->second.tensorScale();
        if (kind == Codec::TensorScale::Stored)
            encoded.planes[EncodedPlane::kTensorScale].write(0, &scale, sizeof scale);
    }

    void checkValues(size_t index, const EncodedTensor& encoded, const Piece& piece)
    {
        const Codec::Traits& traits = encoded.codec->traits();
        const float peak = largestMagnitude(piece.values, piece.extents.weights());
        if (!std::isfinite(peak) && !traits.isFloat)
            throw UnfitWeights(m_model.source().faultOfTensor(
                index,
                fmt::format("holds NaN or infinite weights, which {} cannot store, so leave it as floats",
                            encoded.tierName)));
        const float limit = traits.largestValue;
        if (std::isfinite(peak) && (limit == 0 || peak <= limit))
            return;
        warn(index,
             std::isfinite(peak) ? fmt::format("Weights beyond ±{:g} may have been clipped", limit)
                                 : std::string(kNonFiniteKept));
    }

    void warn(size_t tensor, const std::string& what)
    {
        const std::scoped_lock lock(m_mutex);
        m_warnings[what].insert(tensor);
        m_hasWarned = true;
    }

    void encode(const EncodeJob& job, Workspace& workspace)
    {
        const EncodedTensor& encoded = m_encoded.at(job.tensor);
        const TensorEncoder& encoder = m_encoders.at(job.tensor);
        const Extents2D extents{job.tile.rows, encoded.tensor.extents.columns};
        if (extents.rows == 0)
            return encoder.prepare(extents.columns, 0);
        const PlaneSizes rowBytes = encoded.codec->rowBytes(extents.columns);
        const Planes planes = planesIn(workspace.encoded, *encoded.codec, extents);
        workspace.reader.forEachPiece(encoded.tensor, job.tile, [&](const Piece& piece) {
            checkValues(job.tensor, encoded, piece);
            Planes part = planes;
            for (size_t plane = 0; plane < kMaxPlanes; ++plane)
                part[plane] += (piece.firstRow - job.tile.firstRow) * rowBytes[plane];
            encoder.encode(piece, part);
        });
        if (encoded.transposesCodes)
            writeColumns(encoded, job.tile, planes[0], workspace);
        for (size_t plane = encoded.transposesCodes ? 1 : 0; plane < kMaxPlanes && rowBytes[plane] > 0; ++plane)
            encoded.planes[plane].write(job.tile.firstRow * rowBytes[plane], planes[plane],
                                        job.tile.rows * rowBytes[plane]);
        report(encodeCost(job.tensor, extents.weights()));
    }

    static void writeColumns(const EncodedTensor& encoded, const Tile& tile, const uint8_t* codes, Workspace& workspace)
    {
        const Extents2D all = encoded.tensor.extents;
        auto* turned =
            reinterpret_cast<uint8_t*>(workspace.decoded.reserve(tile.rows * all.columns / sizeof(float) + 1));
        transposeBytes(codes, {tile.rows, all.columns}, turned);
        if (tile.rows == all.rows)
            return encoded.planes[0].write(0, turned, all.weights());
        for (size_t column = 0; column < all.columns; ++column)
            encoded.planes[0].write(column * all.rows + tile.firstRow, turned + column * tile.rows, tile.rows);
    }

    void copy(const CopyJob& job, Workspace& workspace)
    {
        uint8_t* bytes = workspace.encoded.reserve(job.from.size);
        job.from.read(0, job.from.size, bytes);
        if (job.floatsOf
            && NonFiniteFinder(*m_model.tensors()[*job.floatsOf].storage.codec).findsAny({bytes, job.from.size}))
            warn(*job.floatsOf, std::string(kNonFiniteKept));
        if (job.to)
            job.to->write(0, bytes, job.from.size);
        report(copyCost(job.from.size));
    }

    void report(double cost)
    {
        const std::scoped_lock lock(m_mutex);
        m_done += cost;
        m_task.report(m_done / m_total);
    }

    const Model& m_model;
    const Plan& m_plan;
    const Task& m_task;
    std::vector<Workspace> m_workspaces;
    /// The float tensors that stay as they are, until a copy of their bytes is added.
    std::multimap<ExtentKey, size_t> m_keptFloats;
    std::map<size_t, EncodedTensor> m_encoded;
    std::map<size_t, TensorEncoder> m_encoders;
    std::vector<FileWork> m_work;
    std::optional<size_t> m_firstUnfinished;
    double m_total = 0;

    std::mutex m_mutex;
    double m_done = 0;
    bool m_hasWarned = false;
    std::map<std::string, std::set<size_t>> m_warnings;
};

} // namespace

std::vector<std::string> fillFiles(const Model& model, const Plan& plan, std::span<const FileToFill> files,
                                   const OutputSet& outputs, const std::function<void(size_t)>& finished,
                                   const Task& task)
{
    Filler filler(model, plan, task);
    for (size_t file = 0; file < files.size(); ++file)
        filler.addFile(*files[file].layout, {files[file].isFinished ? nullptr : &outputs, file});
    filler.prepare();
    for (size_t file = 0; file < files.size(); ++file) {
        if (!files[file].isFinished && filler.fill(file))
            finished(file);
    }
    return filler.notes();
}

} // namespace tierscope
