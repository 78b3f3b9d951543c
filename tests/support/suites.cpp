#include "support/suites.h"

#include "platform/local_file.h"
#include "platform/system.h"
#include "tasks/thread_pool.h"

#include <QTimer>
#ifdef QT_WIDGETS_LIB
#include <QApplication>
#endif

#include <iostream>
#include <map>

namespace tierscope::testing {
namespace {

std::map<std::string, QObject* (*)()>& suites()
{
    static std::map<std::string, QObject* (*)()> all;
    return all;
}

} // namespace

bool addSuite(const char* name, QObject* (*make)()) noexcept
{
    return suites().emplace(name, make).second;
}

std::filesystem::path fixture(const char* name)
{
    return std::filesystem::path(environmentValue("TIERSCOPE_FIXTURES")) / name;
}

std::filesystem::path scratchFolder()
{
    static const QTemporaryDir root;
    static int count = 0;
    auto folder = std::filesystem::path(root.path().toStdString()) / std::to_string(++count);
    std::filesystem::create_directory(folder);
    return folder;
}

std::string contentsOf(const std::filesystem::path& path)
{
    return LocalFile(path).head(SIZE_MAX);
}

QString failureOf(const std::function<void()>& call)
{
    try {
        call();
        return {};
    } catch (const std::exception& error) {
        return error.what();
    }
}

} // namespace tierscope::testing

int main(int count, char** words)
try {
    using namespace tierscope;
    if (environmentValue("TIERSCOPE_FIXTURES").empty())
        qputenv("TIERSCOPE_FIXTURES", (cacheFolder().parent_path() / "tierscope-dev" / "fixtures").c_str());
    // The tests must not touch the user's own settings, cache or display.
    for (const char* variable : {"HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"})
        qputenv(variable, testing::scratchFolder().c_str());
    qputenv("QT_QPA_PLATFORM", "offscreen");
#ifdef QT_WIDGETS_LIB
    const QApplication application(count, words);
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    QApplication::setQuitOnLastWindowClosed(false);
#else
    const QCoreApplication application(count, words);
#endif
    QCoreApplication::setOrganizationName("tierscope");
    const auto suite = testing::suites().find(count > 1 ? words[1] : "");
    if (suite == testing::suites().end()) {
        for (const auto& [name, make] : testing::suites())
            std::cerr << words[0] << ' ' << name << " [Qt Test options]\n";
        return 2;
    }
    // Inside the main event loop, as the window is: it tells a dialog's loop from that one by their depth.
    QTimer::singleShot(0, [&] {
        int failures = 1;
        // A step of a test that cannot be done throws, and that must not pass through the loop.
        std::cerr << testing::failureOf([&] {
                         failures = QTest::qExec(std::unique_ptr<QObject>(suite->second()).get(), count - 1, words + 1);
                     }).toStdString();
        QCoreApplication::exit(failures);
    });
    const int status = QCoreApplication::exec();
    waitForPool();
    return status;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
