#include "runtimes/llama/llama_runner.h"

#include "base/error.h"
#include "base/text.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "runtimes/llama/capture_program.h"
#include "runtimes/llama/llama_capturer.h"
#include "runtimes/llama/llama_server.h"
#include "runtimes/llama/loaded_model.h"
#include "runtimes/llama/replies.h"
#include "runtimes/llama/token_spelling.h"
#include "runtimes/outputs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace tierscope {
namespace {

/// The number that follows the last `label`, or NaN.
double numberAfter(std::string_view log, std::string_view label)
{
    const size_t at = log.rfind(label);
    const std::string_view rest = at == std::string_view::npos ? "" : log.substr(at + label.size());
    return numberIn(rest.substr(0, rest.find_first_not_of("0123456789.-"))).value_or(NAN);
}

/// Both programs print "[1]12.3,[2]11.9," as they go, after "... over 8 chunks".
void followChunks(ChildProcess& process, const RunRequest& request, const Task& task)
{
    while (process.poll(task.stop)) {
        if (const double share = numberAfter(process.output(), "[") / numberAfter(process.log(), " over "); share <= 1)
            task.report(share);
    }
    // They exit with 0 on a text that is too short.
    if (const double tokens = numberAfter(process.log(), "tokenizes to only "); tokens >= 0)
        failOn(request.workload.path.empty() ? request.name : request.workload.path,
               fmt::format("the text has only {} tokens, and needs two chunks of {}", tokens,
                           request.workload.length.context));
    if (!process.wait(task.stop) || !nameIsTaken(request.output))
        failOn(request.name, process.describeEnd());
}

std::vector<std::string> textOptions(const Workload& workload, const std::filesystem::path& file)
{
    writeWholeFile(file, workload.text);
    return {"-f",
            file.string(),
            "--no-escape",
            "-c",
            std::to_string(workload.length.context),
            "--chunks",
            std::to_string(workload.length.chunks)};
}

class LlamaRunner final : public Runner {
public:
    LlamaRunner(const Source& source, const RunnerOptions& options, const Task& task)
        : m_source(source)
        , m_programs(options.llamaArguments, task)
        , m_identity(m_programs.identity())
        , m_isEncoder(givesEmbeddings(source))
        , m_isReranker(std::ranges::any_of(
              source.metadata(),
              [](const MetadataEntry& entry) { return entry.key.ends_with(".pooling_type") && entry.value == "4"; }))
        , m_chats(!m_isEncoder
                  && std::ranges::count(source.metadata(), "tokenizer.chat_template", &MetadataEntry::key) > 0)
    {
        try {
            m_helper = m_isEncoder ? "" : requireCaptureProgram(task);
        } catch (const Error&) {
            m_identity += m_chats ? " without replies" : "";
        }
    }

    std::string identity() const override { return m_identity; }
    bool usesOtherMachines() const override { return m_programs.usesOtherMachines(); }

    RunFacts run(const RunRequest& request, const Task& task) override
    try {
        if (!request.workload.isWords())
            failOn(request.name, kOnlyWords);
        std::filesystem::remove(request.output);
        if (request.workload.kind == Workload::Kind::Questions)
            return answer(request, task);
        if (m_isEncoder)
            return m_isReranker ? rerank(request, task) : embed(request, task);
        const RunFacts facts = predictTokens(request, task);
        if (m_chats && !request.workload.chats.empty())
            recordReplies(m_programs, m_helper, request, task);
        return facts;
    } catch (const nlohmann::json::exception&) {
        failOn(request.name, "llama-server's reply is not in the form expected, so try a recent llama.cpp");
    }

    bool canLoad(const Workload& workload) const override
    {
        return !m_helper.empty() && workload.kind == Workload::Kind::Text;
    }

    LoadedModel load(const RunRequest& request, const Task& task) override
    {
        return canLoad(request.workload) ? loadInHelper(m_programs, m_helper, request, task) : LoadedModel();
    }

    /// llama-completion has this figure only at the end of its log, which it often loses on a busy machine.
    Timed timeGeneration(const RunRequest& request, const Task& task) override
    try {
        if (m_isEncoder || !findLlamaProgram("llama-server"))
            return {};
        LlamaServer server(m_programs, request, {"-c", "256"}, task);
        // The grammar is for a ruined model, whose bytes may be no text that the server can send. It has no end,
        // since llama.cpp 1.0.0 refuses ignore_eos beside a grammar.
        const nlohmann::json body{
            {"prompt", "Once upon a time"}, {"n_predict", 12}, {"temperature", 0}, {"grammar", "root ::= [ -~] root"}};
        std::array<double, 5> speeds{};
        for (double& speed : speeds)
            speed = server.post("/completion", body).value("/timings/predicted_per_second"_json_pointer, 0.0);
        std::ranges::sort(speeds);
        return speeds.front() > 0 ? Timed{speeds[2], (speeds[3] - speeds[1]) / 2} : Timed();
    } catch (const Error&) {
        // The scores stand without it.
        return {};
    }

    std::string continueText(const RunRequest& request, const std::string& prompt, size_t tokens,
                             const Task& task) override
    {
        const auto process = m_programs.start("llama-completion", request.model, task,
                                              {"-p", prompt, "-n", std::to_string(tokens), "-c",
                                               std::to_string(prompt.size() + tokens + 16), "--temp", "0", "-no-cnv",
                                               "--no-display-prompt", "--no-escape", "--no-warmup"});
        std::string text;
        while (const std::optional<std::string> line = process->readLine(task.stop))
            text += *line + '\n';
        if (!process->wait(task.stop))
            failOn(request.name, process->describeEnd());
        return text.substr(0, std::min(text.find(" [end of text]"), text.find_last_not_of('\n') + 1));
    }

    std::vector<std::string> spell(const RunRequest& /*request*/, const std::vector<uint32_t>& tokens,
                                   const Task& /*task*/) override
    {
        return spellTokens(m_source, tokens);
    }

private:
    RunFacts predictTokens(const RunRequest& request, const Task& task) const
    {
        std::vector<std::string> options = textOptions(request.workload, request.output.parent_path() / "text.txt");
        options.insert(options.end(), {"--no-warmup", "--kl-divergence-base", request.output.string()});
        const auto process = m_programs.start("llama-perplexity", request.model, task, options);
        followChunks(*process, request, task);
        // llama.cpp goes on without a server that it cannot reach.
        if (const size_t at = process->log().find("Failed to connect to "); at != std::string::npos) {
            const std::string_view rest = std::string_view(process->log()).substr(at);
            failOn(request.name, "an RPC server was left out: " + printable(rest.substr(0, rest.find('\n'))));
        }
        try {
            const TokenOutputs whole(request.output);
        } catch (const Error&) {
            failOn(request.name, process->describeEnd());
        }
        // "perplexity: 4.07 seconds per pass" times the first batch, which holds n_seq chunks.
        const std::string_view log = process->log();
        const double chunks = std::min(numberAfter(log, " over "), numberAfter(log, "n_seq="));
        const double seconds = numberAfter(log.substr(0, log.find(" seconds per pass")), ": ");
        const double speed = chunks * static_cast<double>(request.workload.length.context) / seconds;
        return {std::isfinite(speed) ? speed : NAN, numberAfter(log, "Final estimate: PPL = ")};
    }

    static std::vector<int> tokensOf(LlamaServer& server, const std::string& text, bool addsSpecial = false)
    {
        return server.post("/tokenize", {{"content", text}, {"add_special", addsSpecial}}).at("tokens");
    }

    /// After a space or else without one: whichever adds one token, another for each letter, and changes no other.
    static std::vector<int> letterTokens(LlamaServer& server, const RunRequest& request)
    {
        const Prompt& widest = *std::ranges::max_element(request.workload.prompts, {},
                                                         [](const Prompt& prompt) { return prompt.order.size(); });
        const std::vector<int> plain = tokensOf(server, widest.text);
        for (const char* separator : {" ", ""}) {
            std::vector<int> letters;
            for (char letter = 'A'; letter < static_cast<char>('A' + widest.order.size()); ++letter) {
                const std::vector<int> longer = tokensOf(server, widest.text + separator + letter);
                if (longer.size() == plain.size() + 1 && std::equal(plain.begin(), plain.end(), longer.begin()))
                    letters.push_back(longer.back());
            }
            if (std::set(letters.begin(), letters.end()).size() == widest.order.size())
                return letters;
        }
        failOn(request.name, "its tokenizer has no single token for each answer letter");
    }

    RunFacts answer(const RunRequest& request, const Task& task) const
    {
        const std::vector<Prompt>& prompts = request.workload.prompts;
        size_t mostBytes = 0;
        for (const Prompt& prompt : prompts)
            mostBytes = std::max(mostBytes, prompt.text.size());
        LlamaServer server(m_programs, request, {"-c", std::to_string(mostBytes + 16)}, task);
        const std::vector<int> letters = letterTokens(server, request);
        ArrayOutputs outputs{std::string(ArrayOutputs::kLetters)};
        double tokens = 0;
        double milliseconds = 0;
        for (const Prompt& prompt : prompts) {
            // The same large bias on each letter makes them the top k, and leaves their differences alone.
            const size_t count = prompt.order.size();
            nlohmann::json body{{"prompt", tokensOf(server, prompt.text, true)},
                                {"n_predict", 1},
                                {"cache_prompt", false},
                                {"samplers", {"top_k"}},
                                {"top_k", count},
                                {"n_probs", count},
                                {"post_sampling_probs", true}};
            for (const int letter : std::span(letters).first(count))
                body["logit_bias"].push_back({letter, 100});
            const nlohmann::json reply = server.post("/completion", body);
            std::vector<float>& logits =
                outputs.arrays.emplace_back(count, std::log(std::numeric_limits<float>::min()));
            for (const nlohmann::json& entry : reply.at("completion_probabilities").at(0).at("top_probs")) {
                const auto letter =
                    static_cast<size_t>(std::ranges::find(letters, entry.at("id").get<int>()) - letters.begin());
                // JSON has null for NaN, and NaN logits put other tokens on top.
                const float chance =
                    letter < count && entry.at("prob").is_number() ? entry.at("prob").get<float>() : NAN;
                if (chance != 0)
                    logits[std::min(letter, count - 1)] = std::log(chance);
            }
            tokens += reply.at("timings").at("prompt_n").get<double>();
            milliseconds += reply.at("timings").at("prompt_ms").get<double>();
            task.report(static_cast<double>(outputs.arrays.size()) / static_cast<double>(prompts.size()));
        }
        outputs.write(request.output);
        return {1000 * tokens / milliseconds};
    }

    RunFacts rerank(const RunRequest& request, const Task& task) const
    {
        LlamaServer server(m_programs, request, {"--reranking", "-c", "512"}, task);
        const std::vector<Search>& searches = request.workload.searches;
        ArrayOutputs outputs{std::string(ArrayOutputs::kRankings)};
        const auto start = std::chrono::steady_clock::now();
        double tokens = 0;
        for (double done = 0; const Search& search : searches) {
            const nlohmann::json reply =
                server.post("/rerank", {{"query", search.query}, {"documents", search.passages}});
            std::vector<std::vector<float>> scores(search.passages.size(), {NAN});
            for (const nlohmann::json& result : reply.at("results")) {
                if (const size_t index = result.at("index");
                    index < scores.size() && result.at("relevance_score").is_number())
                    scores[index] = {result.at("relevance_score").get<float>()};
            }
            std::ranges::move(scores, std::back_inserter(outputs.arrays));
            tokens += reply.at("usage").at("prompt_tokens").get<double>();
            task.report(++done / static_cast<double>(searches.size()));
        }
        outputs.write(request.output);
        return {tokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
    }

    RunFacts embed(const RunRequest& request, const Task& task) const
    {
        LlamaServer server(m_programs, request, {"--embeddings", "-c", "512"}, task);
        const std::vector<std::string>& passages = request.workload.passages;
        ArrayOutputs outputs{std::string(ArrayOutputs::kEmbeddings)};
        const auto start = std::chrono::steady_clock::now();
        double tokens = 0;
        for (const std::string& passage : passages) {
            const nlohmann::json reply = server.post("/v1/embeddings", {{"input", passage}});
            std::vector<float>& embedding = outputs.arrays.emplace_back();
            for (const nlohmann::json& value : reply.at("data").at(0).at("embedding"))
                embedding.push_back(value.is_number() ? value.get<float>() : NAN);
            tokens += reply.at("usage").at("prompt_tokens").get<double>();
            task.report(static_cast<double>(outputs.arrays.size()) / static_cast<double>(passages.size()));
        }
        outputs.write(request.output);
        return {tokens / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
    }

    const Source& m_source;
    LlamaPrograms m_programs;
    std::string m_identity;
    bool m_isEncoder;
    bool m_isReranker;
    bool m_chats;
    std::filesystem::path m_helper;
};

std::unique_ptr<Runner> makeLlamaRunner(const Source& source, const RunnerOptions& options, const Task& task)
{
    return std::make_unique<LlamaRunner>(source, options, task);
}

void makeImportanceFile(const Source& source, const Workload& text, const RunnerOptions& options,
                        const std::filesystem::path& output, const Task& task)
{
    const LlamaPrograms programs(options.llamaArguments, task);
    checkWritable(output);
    const ScratchFolder scratch;
    const RunRequest request{source.runnableFile(task), source.mainFile(), text, scratch.path() / "imatrix.gguf"};
    // The matrix records its text's path, and exports repeat it, so the program is run in the text's folder.
    const auto textFile = scratch.freshFolder("text") / (text.path.empty() ? "built-in.txt" : text.path.filename());
    std::vector<std::string> words = textOptions(text, textFile);
    words[1] = "./" + textFile.filename().string();
    words.insert(words.end(),
                 {"--process-output", "--parse-special", "--output-format", "gguf", "-o", request.output.string()});
    followChunks(*programs.start("llama-imatrix", request.model, task, words, textFile.parent_path()), request, task);
    writeWholeFile(output, LocalFile(request.output).head(SIZE_MAX));
}

} // namespace

const Runtime& llamaRuntime()
{
    static const Runtime runtime{"llama.cpp", false, makeLlamaRunner, makeLlamaCapturer, makeImportanceFile};
    return runtime;
}

} // namespace tierscope
