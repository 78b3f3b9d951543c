#include "eval/workload/workload_files.h"

#include "base/built_in.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "eval/workload/media_files.h"
#include "eval/workload/text_pieces.h"
#include "platform/local_file.h"
#include "storage/json_file.h"
#include "storage/settings.h"

#include <fmt/format.h>

#include <set>

namespace tierscope {
namespace {

/// Prose has about 4.5 bytes to a token, and hardly ever more than this.
constexpr size_t kMostBytesPerToken = 6;
constexpr size_t kLeastContext = 16;
constexpr size_t kCalibrationContext = 512;
constexpr size_t kPassageBytes = 240;

/// Short excerpts from across the text, so that the few tokens of a measurement do not share one subject.
std::string spreadOf(std::string_view text, Workload::Length length)
{
    // Damage differs fourfold between passages, so they are short, and in an order of which any start covers the text.
    constexpr double goldenRatio = 0.6180339887;
    const size_t bytes = std::max<size_t>(length.context * 9 / 8, 64);
    const size_t wanted = std::max<size_t>(length.chunks, 2) * length.context * kMostBytesPerToken;
    if (text.size() < 2 * wanted)
        return std::string(text);
    std::string spread;
    for (size_t index = 0; spread.size() < 2 * wanted; ++index) {
        const double place = std::fmod(goldenRatio * static_cast<double>(index), 1);
        const auto start = static_cast<size_t>(place * static_cast<double>(text.size() - bytes));
        spread += fmt::format("{}\n\n", trimmed(wordsAt(text, start, bytes)));
    }
    return spread;
}

std::vector<std::string> passagesOf(std::string_view text, Workload::Length length)
{
    std::vector<std::string> pieces;
    const size_t most = std::max<size_t>(length.chunks * length.context / 16, 1);
    for (const std::string_view line : linesOf(text)) {
        for (size_t start = 0; start < line.size() && pieces.size() < most; start += kPassageBytes) {
            if (const std::string_view piece = trimmed(wordsAt(line, start, kPassageBytes)); !piece.empty())
                pieces.emplace_back(piece);
        }
    }
    return pieces;
}

/// A passage's first words are the query, for the rest of it and for the passages that follow, so that some are
/// relevant and some are not.
std::vector<Search> searchesOf(const std::vector<std::string>& passages, size_t most)
{
    constexpr size_t queryBytes = 60;
    constexpr size_t ranked = 8;
    std::vector<Search> searches;
    for (size_t first = 0; first < passages.size(); first += divideUp(passages.size(), most)) {
        const std::string& own = passages[first];
        const std::string_view rest = trimmed(wordsAt(own, std::min(queryBytes, own.size()), own.size()));
        Search& search = searches.emplace_back(
            Search{std::string(wordsAt(own, 0, queryBytes)), {rest.empty() ? own : std::string(rest)}});
        for (size_t next = 1; next < std::min(ranked, passages.size()); ++next)
            search.passages.push_back(passages[(first + next) % passages.size()]);
    }
    return searches;
}

/// Tokenising all of a long text would take longer than running its start.
size_t bytesToKeep(size_t tokens)
{
    return tokens * 4 * kMostBytesPerToken;
}

/// The one place where a text is divided between calibrating and scoring.
SplitText readSplitText(const std::filesystem::path& path, size_t tokens, size_t heldOutBytes,
                        std::vector<std::string>& notes)
{
    const size_t most = bytesToKeep(tokens);
    return splitText(readTextPieces(path, 2 * most + heldOutBytes + 100'000, notes), tokens * kMostBytesPerToken, most);
}

std::vector<TextPiece> calibrationPiecesOf(const WorkloadRequest& request, size_t tokens, Workload& workload)
{
    return request.path.empty() ? parseTextRows(builtInCalibrationText(), workload.name)
                                : readSplitText(request.path, tokens, 0, workload.notes).calibration;
}

void loadCalibrationText(const WorkloadRequest& request, Workload& workload)
{
    workload.pieces = calibrationPiecesOf(request, workload.mostTokens, workload);
    workload.text = plainTextOf(workload.pieces);
    workload.passages = passagesOf(workload.text, workload.length);
    workload.searches = searchesOf(workload.passages, 4 * workload.length.chunks);
    workload.mayStopEarly = !request.tokens && !request.chunks;
    workload.fingerprint = hashText(fmt::format("{} {}", workload.pieces.size(), workload.text));
}

/// The rest of a long text, or else the built-in one.
void loadHeldOutText(const WorkloadRequest& request, Workload& workload)
{
    const size_t wanted = bytesToKeep((request.chunks.value_or(8) + 2) * request.context.value_or(kCalibrationContext));
    workload.text =
        trimmed(plainTextOf(readSplitText(request.path, request.calibrated, wanted, workload.notes).heldOut));
    if (!workload.text.empty())
        return;
    workload.notes.push_back(fmt::format(
        "The calibration read all or most of {}, so the scores are from the built-in text.", workload.name));
    workload.text = trimmed(builtInText());
    workload.name = "the built-in text";
    workload.path.clear();
}

void loadText(const WorkloadRequest& request, Purpose purpose, Workload& workload)
{
    static constexpr std::array<Workload::Length, 3> usual{{{512, 8}, {256, 2}, {512, 100}}};
    if (request.calibrated > 0 && purpose == Purpose::Sensitivity)
        workload.text = plainTextOf(calibrationPiecesOf(request, request.calibrated, workload));
    else if (request.path.empty())
        workload.text = trimmed(builtInText());
    else if (request.calibrated > 0)
        loadHeldOutText(request, workload);
    else
        workload.text = plainTextOf(readTextPieces(request.path, kMostTextBytes, workload.notes));
    Workload::Length& length = workload.length = usual.at(static_cast<size_t>(purpose));
    // llama.cpp refuses a text of less than two chunks.
    while (length.context > kLeastContext && 2 * length.context * kMostBytesPerToken > workload.text.size())
        length.context /= 2;
    length = {request.context.value_or(length.context), request.chunks.value_or(length.chunks)};
    if (purpose == Purpose::Sensitivity)
        workload.text = spreadOf(workload.text, length);
    workload.text = wordsAt(workload.text, 0, bytesToKeep((length.chunks + 2) * length.context));
    workload.passages = passagesOf(workload.text, length);
    workload.searches = searchesOf(workload.passages, divideUp(length.chunks * length.context, 128));
    if (purpose == Purpose::Evaluation) {
        const std::vector<std::string_view> chats = linesOf(trimmed(builtInChats()));
        workload.chats.assign(
            chats.begin(), chats.begin() + std::ssize(std::span(chats).first(std::min(length.chunks, chats.size()))));
        workload.replyTokens = std::clamp<size_t>(length.context / 10, 4, 48);
    }
    workload.fingerprint = hashText(fmt::format("{} {} {}", length.context, length.chunks, workload.text));
}

void loadQuestions(const WorkloadRequest& request, Workload& workload)
{
    workload.set =
        parseQuestions(request.path.empty() ? std::string(builtInQuestions()) : readProse(request.path), request.path);
    std::string instruction = request.instruction.empty() ? readSetting(kInstructionSetting) : request.instruction;
    workload.prompts =
        promptsFor(workload.set.questions, request.orderings, instruction.empty() ? kDefaultInstruction : instruction);
    for (const Prompt& prompt : workload.prompts)
        workload.fingerprint =
            hashText(prompt.text, workload.fingerprint + 1 + workload.set.questions[prompt.question].answer);
}

void loadInputs(const std::filesystem::path& folder, Workload& workload)
{
    std::error_code missing;
    std::set<std::filesystem::path> arrays;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
        if (entry.path().extension() == ".npy")
            arrays.insert(entry.path());
    }
    if (arrays.empty())
        failOn(folder, missing ? "there is no such folder" : "this folder holds no .npy files");
    for (const std::filesystem::path& path : arrays)
        workload.fingerprint = hashText(path.string() + LocalFile(path).identity(), workload.fingerprint);
}

size_t samplesFor(const WorkloadRequest& request, Purpose purpose)
{
    // By purpose
    static constexpr std::array<size_t, 4> pictures{256, 16, 128, 128};
    static constexpr std::array<size_t, 4> sounds{64, 4, 32, 32};
    const auto& usual = request.kind == Workload::Kind::Images ? pictures : sounds;
    return request.chunks.value_or(request.tokens.value_or(usual.at(static_cast<size_t>(purpose))));
}

void loadMedia(const WorkloadRequest& request, Purpose purpose, Workload& workload)
{
    workload.mostSamples = samplesFor(request, purpose);
    workload.mostTokens = kCalibrationTokens + workload.mostSamples;
    workload.preparation = request.preparation;
    listMediaFiles(workload, purpose == Purpose::Calibration ? workload.mostSamples : request.calibrated,
                   purpose == Purpose::Evaluation);
    // For the other tower of a model such as CLIP.
    const std::string text = purpose == Purpose::Calibration
        ? plainTextOf(parseTextRows(builtInCalibrationText(), workload.name))
        : std::string(builtInText());
    workload.passages = passagesOf(text, {16, std::min(workload.samples.size(), workload.mostSamples)});
}

} // namespace

size_t calibrationLengthOf(const WorkloadRequest& request)
{
    if (request.kind == Workload::Kind::Images || request.kind == Workload::Kind::Audio)
        return samplesFor(request, Purpose::Calibration);
    return std::min(request.tokens.value_or(request.chunks ? SIZE_MAX : kCalibrationTokens),
                    request.chunks ? *request.chunks * request.context.value_or(kCalibrationContext) : SIZE_MAX);
}

std::string workloadNameOf(const WorkloadRequest& request)
{
    if (request.path.empty())
        return request.kind == Workload::Kind::Text ? "the built-in text" : "the built-in questions";
    return printable((request.path / "").parent_path().filename().string());
}

Workload loadWorkload(const WorkloadRequest& request, Purpose purpose)
{
    Workload workload{request.kind, workloadNameOf(request), request.path};
    if (purpose == Purpose::Calibration) {
        const size_t context = request.context.value_or(kCalibrationContext);
        workload.mostTokens = calibrationLengthOf(request);
        // A sample of arrays counts as one token.
        if (request.kind == Workload::Kind::Inputs && request.chunks)
            workload.mostTokens = std::min(workload.mostTokens, *request.chunks);
        workload.length = {context, request.chunks.value_or(divideUp(workload.mostTokens, context))};
    }
    if (request.calibrated > 0 && purpose == Purpose::Evaluation
        && (request.kind == Workload::Kind::Questions || request.kind == Workload::Kind::Inputs))
        workload.notes.push_back(
            fmt::format("The calibration read {} too, which flatters the scores a little.", workload.name));
    if (request.kind == Workload::Kind::Text && purpose == Purpose::Calibration)
        loadCalibrationText(request, workload);
    else if (request.kind == Workload::Kind::Text)
        loadText(request, purpose, workload);
    else if (request.kind == Workload::Kind::Questions)
        loadQuestions(request, workload);
    else if (request.kind == Workload::Kind::Inputs)
        loadInputs(request.path, workload);
    else
        loadMedia(request, purpose, workload);
    return workload;
}

} // namespace tierscope
