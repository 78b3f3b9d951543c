#pragma once

#include <filesystem>
#include <stdexcept>

namespace tierscope {

/// What would mend an Error. The command line and the window each word it in their own terms.
enum class Remedy : uint8_t {
    None,
    /// Allow an existing file to be replaced.
    Replace,
    SetUpLlama,
    SetUpCapture,
    SetUpPython,
    /// Have llama.cpp's own converter read the model.
    SetUpConverter,
    Calibrate,
    NameTokenizer,
    RunOnQuestions,
    RunOnArrays,
    GiveSampleRate,
    GivePreparation,
    RepeatInLlamaArguments,
    AssignTier,
    DropProjector
};

/// A bad file or an impossible request. The message is one sentence for the user, naming the file and the cause.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& message, Remedy remedy = Remedy::None)
        : runtime_error(message)
        , m_remedy(remedy)
    {
    }

    Remedy remedy() const { return m_remedy; }
    bool needsSetUp() const { return m_remedy >= Remedy::SetUpLlama && m_remedy <= Remedy::SetUpPython; }

private:
    Remedy m_remedy;
};

/// The model's files could not be read, which says nothing of what they hold.
class ReadError : public Error {
public:
    using Error::Error;
};

/// What came of a file is not what its server lists, so nothing that was made from it may be kept.
class DamagedDownload : public ReadError {
public:
    using ReadError::ReadError;
};

/// A request that is wrong whatever the model, such as an unknown tier name.
class UsageError : public Error {
public:
    using Error::Error;
};

class Cancelled : public std::exception {
public:
    /// With a sentence on what was kept, if anything was.
    explicit Cancelled(const std::string& kept = {})
        : m_message(kept.empty() ? "Cancelled." : "Cancelled. " + kept)
    {
    }

    const char* what() const noexcept override { return m_message.what(); }

private:
    /// Copying it cannot throw.
    std::runtime_error m_message;
};

/// "<location>: <cause>."
std::string faultOf(const std::filesystem::path& location, std::string_view cause);
/// Throws that as an Error.
[[noreturn]] void failOn(const std::filesystem::path& location, std::string_view cause, Remedy remedy = Remedy::None);

} // namespace tierscope
