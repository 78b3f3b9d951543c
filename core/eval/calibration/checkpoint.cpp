// The position, a count of inputs and, for each, its routing, a count of tensors, their indices and its sketches'
// state. Then a count of ranges and, for each, its key's length, its key and its fields.
// The store's key holds all that its layout depends on.
#include "eval/calibration/checkpoint.h"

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

void saveCheckpoint(const store::Key& key, CapturePosition position, LayerSketches& sketches)
try {
    // It is also written on the way out of a run that was cancelled.
    const StopScope unstoppable({});
    uint64_t size = 0;
    writeState(position, sketches, [&](const void*, size_t count) { size += count; });
    store::make(key, [&](const std::filesystem::path& folder) {
        OutputFile file(folder / "checkpoint", size);
        uint64_t offset = 0;
        writeState(position, sketches, [&](const void* bytes, size_t count) {
            file.write(std::exchange(offset, offset + count), bytes, count);
        });
        file.commit();
    });
} catch (const Error&) {
    return;
}

std::optional<CapturePosition> loadCheckpoint(const store::Key& key, LayerSketches& sketches)
try {
    const store::Folder folder = store::find(key);
    if (!folder)
        return std::nullopt;
    const LocalFile file(*folder / "checkpoint");
    uint64_t offset = 0;
    const auto read = [&](void* bytes, size_t count) {
        file.read(std::exchange(offset, offset + count), count, bytes);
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
        std::string name(std::min(readNumber(), file.size()), 0);
        read(name.data(), name.size());
        read(&sketches.ranges()[name], sizeof(SeenRange));
    }
    return position;
} catch (const Error&) {
    return std::nullopt;
}

} // namespace tierscope
