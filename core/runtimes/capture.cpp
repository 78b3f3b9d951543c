#include "runtimes/capture.h"

#include "base/error.h"
#include "base/text.h"
#include <map>

namespace tierscope {

void failAsReported(const std::filesystem::path& model, std::string_view report)
{
    static const std::map<std::string_view, Remedy> remedies{
        {"setup", Remedy::SetUpPython},          {"tokenizer", Remedy::NameTokenizer},
        {"questions", Remedy::RunOnQuestions},   {"arrays", Remedy::RunOnArrays},
        {"sample rate", Remedy::GiveSampleRate}, {"preparation", Remedy::GivePreparation}};
    const size_t end = report.find('\0');
    const auto remedy = remedies.find(report.substr(end + 1));
    failOn(model, report.substr(0, end), remedy == remedies.end() ? Remedy::None : remedy->second);
}

void readCaptureRecord(ChildProcess& process, const std::filesystem::path& model, const Task& task,
                       CaptureRecord& record)
{
    const auto read = [&]<typename T>(T* items, size_t count) {
        if (process.read(std::as_writable_bytes(std::span(items, count)), task.stop))
            return;
        process.wait(task.stop);
        failOn(model, process.describeEnd());
    };
    std::array<uint32_t, 5> header{};
    read(header.data(), header.size());
    const auto [kind, textBytes, rows, columns, picks] = header;
    const size_t count = size_t{rows} * columns;
    if (kind > 'Z' || !contains("PXSRCNF", std::string(1, static_cast<char>(kind))) || textBytes > 1 << 20
        || count > size_t{1} << 31 || picks > 1 << 28)
        failOn(model, "the program that runs it wrote something other than its layers' inputs");
    record.kind = static_cast<CaptureRecord::Kind>(kind);
    record.rows = rows;
    record.columns = columns;
    record.text.resize(textBytes);
    read(record.text.data(), textBytes);
    float* values = record.buffer.reserve(count);
    read(values, count);
    record.values = values;
    record.picks.resize(picks);
    read(record.picks.data(), picks);
    if (record.kind == CaptureRecord::Kind::Failure)
        failAsReported(model, record.text);
}

} // namespace tierscope
