// core_tests [SUITE] [GoogleTest options]. The suite "onnx_rewrite" is the tests of the classes OnnxRewrite...Test.
#include "core/checks.h"
#include "platform/console.h"
#include "tasks/thread_pool.h"

#include <cctype>

int main(int count, char** words)
try {
    tierscope::startConsole(count, words);
    // So every suite works in a path with spaces and with letters of no single code page.
    tierscope::testing::leaveUsersFoldersAlone("tierscope модель 模型");
    if (count > 1 && words[1][0] != '-') {
        std::string filter;
        for (const char* letter = words[1]; *letter != 0; ++letter) {
            if (*letter != '_')
                filter += filter.empty() || letter[-1] == '_' ? static_cast<char>(std::toupper(*letter)) : *letter;
        }
        GTEST_FLAG_SET(filter, filter + "*");
    }
    ::testing::InitGoogleTest(&count, words);
    const int status = RUN_ALL_TESTS();
    tierscope::waitForPool();
    return ::testing::UnitTest::GetInstance()->test_to_run_count() > 0 ? status : 2;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
