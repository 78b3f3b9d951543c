// What only Windows has: its names, its folders, files that are locked by being open, and its shells.
#include "core/checks.h"
#include "platform/child_process.h"
#include "platform/console.h"
#include "platform/local_file.h"
#include "platform/output_file.h"
#include "platform/windows/win32.h"

using namespace tierscope;
using namespace tierscope::testing;

class WindowsTest : public ::testing::Test {
protected:
    static std::string refusalOf(const std::filesystem::path& path)
    {
        return failureOf([&] { checkWritable(path); });
    }

    const std::filesystem::path m_folder = scratchFolder();
    const std::filesystem::path m_file = m_folder / "file";
};

TEST_F(WindowsTest, textBecomesAPathAsUtf8)
{
    ASSERT_EQ(std::filesystem::path("é模🙂").native(), L"é模🙂");
}

TEST_F(WindowsTest, pythonIsFoundInTheRegistryAndTheStoresStubIsNot)
{
    const std::wstring key = LR"(Software\Python\PythonCore\3.29)";
    const std::filesystem::path stub = m_folder / "WindowsApps" / "python.exe";
    const std::filesystem::path real = m_folder / "Питон 3" / "python.exe";
    for (const auto& program : {stub, real}) {
        makeFolders(program.parent_path());
        writeWholeFile(program, "");
    }
    const std::string path = environmentValue("PATH");
    setVariable("PATH", stub.parent_path().string());
    EXPECT_NE(findPython(), stub);
    ::RegSetKeyValueW(HKEY_CURRENT_USER, (key + LR"(\InstallPath)").c_str(), L"ExecutablePath", REG_SZ, real.c_str(),
                      static_cast<DWORD>((real.native().size() + 1) * sizeof(wchar_t)));
    EXPECT_EQ(findPython(), real);
    ::RegDeleteTreeW(HKEY_CURRENT_USER, key.c_str());
    setVariable("PATH", path);
}

TEST_F(WindowsTest, foldersAreTheUsualOnes)
{
    const std::filesystem::path local = environmentValue("LOCALAPPDATA");
    ASSERT_EQ(cacheFolder(), local / "tierscope" / "cache");
    ASSERT_EQ(dataFolder(), local / "tierscope" / "data");
    ASSERT_EQ(settingsFolder(), std::filesystem::path(environmentValue("APPDATA")) / "tierscope");
    ASSERT_EQ(withHomeExpanded("~\\a"), environmentValue("USERPROFILE") + "\\a");
    ASSERT_THAT(homeFolder().string(), HasSubstr("модель 模型"));
}

TEST_F(WindowsTest, programsAreFoundOnPathWithoutTheirExtension)
{
    writeWholeFile(m_folder / "llama-server.exe", "");
    const std::string usual = environmentValue("PATH");
    setVariable("PATH", fmt::format(R"(C:\absent;;"{}")", m_folder.string()));
    EXPECT_EQ(findOnPath("llama-server"), m_folder / "llama-server.exe");
    EXPECT_EQ(findOnPath("llama"), std::nullopt);
    setVariable("PATH", usual);
}

TEST_F(WindowsTest, variableIsWithheldInAnyLetterCase)
{
    setVariable("llama_arg_host", "0.0.0.0");
    ChildProcess child(actor({"where", "LLAMA_ARG_HOST"}), {}, {"LLAMA_ARG_HOST="});
    ASSERT_TRUE(child.wait({}));
    ASSERT_THAT(child.output(), ::testing::EndsWith("[]"));
}

TEST_F(WindowsTest, whatCannotBeReplacedIsRefusedBeforeAnyWork)
{
    for (const char* name : {"llama3:8b.gguf", "what?.gguf"})
        ASSERT_THAT(refusalOf(m_folder / name), HasSubstr(std::string(name) + ": the file cannot be written"));
    writeWholeFile(m_file, "old");
    {
        const OpenedFile loaded = openExisting(m_file, GENERIC_READ, 0, FILE_SHARE_READ);
        ASSERT_THAT(refusalOf(m_file), HasSubstr(systemReason(windowsError(ERROR_SHARING_VIOLATION))));
    }
    ASSERT_EQ(refusalOf(m_file), "");
    ::SetFileAttributesW(m_file.c_str(), FILE_ATTRIBUTE_READONLY);
    EXPECT_THAT(refusalOf(m_file), HasSubstr("file: the file cannot be written"));
    ::SetFileAttributesW(m_file.c_str(), FILE_ATTRIBUTE_NORMAL);
    ASSERT_EQ(contentsOf(m_file), "old");
    ASSERT_EQ(LocalTree().entriesOf(m_folder).size(), 1U);
}

TEST_F(WindowsTest, replacingWaitsForAScannerAndOtherwiseKeepsTheEarlierFile)
{
    writeWholeFile(m_file, "old");
    for (const bool letsGo : {false, true}) {
        OutputFile file(m_file, 3);
        file.write(0, "new", 3);
        OpenedFile scanned = openExisting(m_file, GENERIC_READ, 0, FILE_SHARE_READ);
        const std::jthread scanner([&] {
            ::Sleep(20);
            if (letsGo)
                scanned.descriptor = {};
        });
        ASSERT_EQ(contains(failureOf([&] { file.commit(); }), "cannot be put in place"), !letsGo);
        ASSERT_EQ(contentsOf(m_file), letsGo ? "new" : "old");
    }
}

TEST_F(WindowsTest, sourceIsKnownInAnyLetterCase)
{
    writeWholeFile(m_file, "source");
    ASSERT_TRUE(LocalFile(m_file).isAt(m_folder / "FILE"));
    writeWholeFile(m_folder / "other", "source");
    ASSERT_FALSE(LocalFile(m_file).isAt(m_folder / "other"));
}

TEST_F(WindowsTest, wordsAreQuotedForPowerShellAndCmd)
{
    ASSERT_EQ(shellQuoted(R"(C:\models\a.gguf)"), R"(C:\models\a.gguf)");
    ASSERT_EQ(shellQuoted(R"(C:\it's & co\)"), R"("C:\it's & co\\")");
    ASSERT_EQ(shellQuoted("a,b"), R"("a,b")");
    ASSERT_EQ(shellQuoted("$(a)`”"), R"x("`$(a)```”")x");
}
