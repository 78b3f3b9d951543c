// tierscope-capture runs a GGUF model through libllama, and writes what its layers read, its replies, or how far
// changed weights move it, to standard output. libllama's structures change from build to build, so it is compiled
// against the user's own, and needs only C++17. TIERSCOPE_BACKENDS is the folder where that build keeps any back ends
// that are loaded at run time.
#include "arguments.h"
#include "job.h"
#include "prober.h"
#include "replies.h"
#include "watcher.h"

#include <cstdlib>
#include <memory>

#ifdef _WIN32
#define NOMINMAX
#include <fcntl.h>
#include <io.h>
#include <windows.h>
#endif

namespace capture {
namespace {

/// The first one, since later ones are its echoes.
std::string firstError;

void keepErrors(ggml_log_level level, const char* text, void* /*data*/)
{
    if (level == GGML_LOG_LEVEL_ERROR && firstError.empty())
        firstError = std::string(text).substr(0, std::string(text).find('\n'));
}

[[noreturn]] void failTo(const std::string& action)
{
    throw std::runtime_error("llama.cpp could not " + action + (firstError.empty() ? "" : ": " + firstError));
}

void runChunk(llama_context* context, const Tokens& tokens, size_t firstOutput = 0)
{
    llama_batch batch = llama_batch_init(static_cast<int32_t>(tokens.size()), 0, 1);
    for (const llama_token token : tokens) {
        const int32_t at = batch.n_tokens++;
        batch.token[at] = token;
        batch.pos[at] = at;
        batch.n_seq_id[at] = 1;
        batch.seq_id[at][0] = 0;
        // The last layer is run only for the tokens whose outputs are asked for.
        batch.logits[at] = static_cast<size_t>(at) >= firstOutput ? 1 : 0;
    }
    if (llama_memory_t memory = llama_get_memory(context))
        llama_memory_clear(memory, true);
    const bool encodes = llama_model_has_encoder(llama_get_model(context));
    if ((encodes ? llama_encode(context, batch) : llama_decode(context, batch)) != 0)
        failTo("run it");
    llama_synchronize(context);
    llama_batch_free(batch);
}

/// With no GPU, and without the AVX2 that this CPU has.
bool isSlow()
{
#if defined(__x86_64__) && defined(__GNUC__)
    return __builtin_cpu_supports("avx2") && !ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU)
        && std::string(llama_print_system_info()).find("AVX2 = 1") == std::string::npos;
#else
    return false;
#endif
}

void run(const std::vector<std::string>& words)
{
    Arguments arguments(words);
    firstError.clear();
    const std::unique_ptr<llama_model, void (*)(llama_model*)> model(
        llama_model_load_from_file(arguments.modelPath.c_str(), arguments.model), llama_model_free);
    if (!model)
        failTo("load it");
    const Job job(arguments.jobPath, model.get());
    Watcher watcher(job.tensors());
    Prober prober(arguments.modelPath);
    size_t longest = 32;
    for (const Tokens& chunk : job.chunks())
        longest = std::max(longest, chunk.size());
    llama_context_params& settings = arguments.context;
    settings.n_ctx = settings.n_batch = settings.n_ubatch = static_cast<uint32_t>(longest);
    if (job.probes()) {
        settings.cb_eval = Prober::onNode;
        settings.cb_eval_user_data = &prober;
    } else if (job.replies().empty()) {
        settings.cb_eval = Watcher::onNode;
        settings.cb_eval_user_data = &watcher;
    } else {
        for (const Reply& reply : job.replies())
            longest = std::max(longest, reply.tokens.size() + job.steps());
        // Every version must compute alike, so the sizes do not depend on whether it writes or only reads.
        settings.n_seq_max = static_cast<uint32_t>(job.replies().size());
        settings.n_ctx = settings.n_batch = settings.n_seq_max * static_cast<uint32_t>(longest / 512 + 1) * 512;
        settings.n_ubatch = 512;
    }
    const std::unique_ptr<llama_context, void (*)(llama_context*)> context(llama_init_from_model(model.get(), settings),
                                                                           llama_free);
    if (!context)
        failTo("make room to run it");
    if (job.probes())
        return prober.run(context.get(), job,
                          [&](const Tokens& tokens, size_t first) { runChunk(context.get(), tokens, first); });
    if (!job.replies().empty())
        return Replier(context.get(), [] { failTo("run it"); }).run(job);
    send('P', {}, static_cast<int64_t>(job.chunks().size()));
    for (size_t chunk = job.firstChunk(); chunk < job.chunks().size(); ++chunk) {
        watcher.startChunk();
        runChunk(context.get(), job.chunks()[chunk]);
        send('C', {}, static_cast<int64_t>(job.chunks()[chunk].size()));
        std::fflush(stdout);
    }
}

/// In UTF-8, which is how libllama takes paths. Windows gives main() only the letters of its own code page.
std::vector<std::string> wordsAfterName(int count, [[maybe_unused]] char** words)
{
#ifdef _WIN32
    wchar_t** wide = ::CommandLineToArgvW(::GetCommandLineW(), &count);
    std::vector<std::string> all;
    for (int at = 1; at < count; ++at)
        all.push_back(std::filesystem::path(wide[at]).u8string());
    return all;
#else
    return {words + 1, words + count};
#endif
}

} // namespace
} // namespace capture

int main(int count, char** words)
{
#ifdef _WIN32
    _setmode(_fileno(stdout), _O_BINARY);
#else
    // On an abort, such as for a lost RPC server, ggml would have a debugger write into the records.
    setenv("GGML_NO_BACKTRACE", "1", 1);
#endif
    if (count == 1) {
        std::puts("tierscope-cli calibrate runs this program.");
        return 0;
    }
    try {
        llama_log_set(capture::keepErrors, nullptr);
        ggml_backend_load_all_from_path(TIERSCOPE_BACKENDS);
        llama_backend_init();
        if (std::string(words[1]) == "--is-slow")
            return capture::isSlow() ? 0 : 1;
        capture::run(capture::wordsAfterName(count, words));
        return 0;
    } catch (const std::exception& error) {
        capture::send('F', error.what());
        return 1;
    }
}
