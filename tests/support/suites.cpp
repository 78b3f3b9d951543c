#include "support/suites.h"

#include "common/widgets.h"
#include "tasks/thread_pool.h"

#include <QApplication>
#include <QTimer>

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

} // namespace tierscope::testing

int main(int count, char** words)
try {
    using namespace tierscope;
    testing::leaveUsersFoldersAlone("tierscope-tests");
    // On Windows, Qt finds no fonts offscreen.
    if (!testing::kIsWindows)
        qputenv("QT_QPA_PLATFORM", "offscreen");
    // Or on Windows the results go to a debugger.
    qputenv("QT_FORCE_STDERR_LOGGING", "1");
    ui::prepareApplication();
    const QApplication application(count, words);
    QCoreApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
    QApplication::setQuitOnLastWindowClosed(false);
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
        std::cerr << testing::failureOf(
            [&] { failures = QTest::qExec(std::unique_ptr<QObject>(suite->second()).get(), count - 1, words + 1); });
        QCoreApplication::exit(failures);
    });
    const int status = QCoreApplication::exec();
    waitForPool();
    return status;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
