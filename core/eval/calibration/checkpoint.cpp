// The position, a count of inputs and, for each, its routing, a count of tensors, their indices and its sketches'
// state. Then a count of ranges and, for each, its key's length, its key and its fields. Last comes a hash of it all.
// The file's name holds all that its layout depends on.
#include "eval/calibration/checkpoint.h"

#include "base/hash.h"
#include "base/stop_scope.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include <utility>

namespace tierscope {
namespace {

template <typename Write>
void writeState(CapturePosition position, LayerSketches& sketches, Write write)
{
    const auto writeNumber = [&](uint64_t number) { write(&number, sizeof number); };
    write(&position, sizeof position);
    writeNumber(sketches.inputs().size());
    for (LayerSketches::Input& input : sketches.inputs()) {
        writeNumber(static_cast<uint64_t>(input.routing));
        writeNumber(input.tensors.size());
        std::ranges::for_each(input.tensors, writeNumber);
        for (Sketch& sketch : input.sketches)
            sketch.visitState(write);
    }
    writeNumber(sketches.ranges().size());
    for (const auto& [key, range] : sketches.ranges()) {
        writeNumber(key.size());
        write(key.data(), key.size());
        write(&range, sizeof range);
    }
}

} // namespace

void saveCheckpoint(const std::filesystem::path& path, CapturePosition position, LayerSketches& sketches)
try {
    // It is also written on the way out of a run that was cancelled.
    const StopScope unstoppable({});
    uint64_t size = 0;
    writeState(position, sketches, [&](const void*, size_t count) { size += count; });
    OutputFile file(path, size + sizeof(uint64_t));
    uint64_t offset = 0;
    uint64_t hash = 0;
    writeState(position, sketches, [&](const void* bytes, size_t count) {
        file.write(std::exchange(offset, offset + count), bytes, count);
        hash = hashBytes(bytes, count, hash);
    });
    file.write(size, &hash, sizeof hash);
    file.commit();
} catch (const Error&) {
    return;
}

std::optional<CapturePosition> loadCheckpoint(const std::filesystem::path& path, LayerSketches& sketches)
try {
    const LocalFile file(path);
    uint64_t offset = 0;
    uint64_t hash = 0;
    const auto read = [&](void* bytes, size_t count) {
        file.read(std::exchange(offset, offset + count), count, bytes);
        hash = hashBytes(bytes, count, hash);
    };
    const auto readNumber = [&] {
        uint64_t number = 0;
        read(&number, sizeof number);
        return number;
    };
    CapturePosition position;
    read(&position, sizeof position);
    for (uint64_t inputs = readNumber(); inputs > 0; --inputs) {
        const auto routing = static_cast<LayerSketches::Routing>(readNumber() % 3);
        const uint64_t tensors = readNumber();
        LayerSketches::Input* input = sketches.addInput(readNumber(), routing);
        if (!input)
            return std::nullopt;
        for (uint64_t tensor = 1; tensor < tensors; ++tensor)
            sketches.share(readNumber(), *input);
        for (Sketch& sketch : input->sketches)
            sketch.visitState(read);
    }
    for (uint64_t ranges = readNumber(); ranges > 0; --ranges) {
        std::string key(std::min(readNumber(), file.size()), 0);
        read(key.data(), key.size());
        read(&sketches.ranges()[key], sizeof(SeenRange));
    }
    const uint64_t expected = hash;
    return readNumber() == expected ? std::optional(position) : std::nullopt;
} catch (const Cancelled&) {
    throw;
} catch (const std::exception&) {
    return std::nullopt;
}

} // namespace tierscope
