// The other process in the core's tests. Its first word says what it does.
#include "platform/child_process.h"
#include "platform/console.h"
#include "platform/file_locks.h"
#include "platform/output_file.h"
#include "platform/scratch.h"
#include "platform/system.h"

#include <iostream>
#include <thread>

namespace tierscope {
namespace {

void sayAndStay(const std::string& line)
{
    std::cout << line << '\n' << std::flush;
    std::this_thread::sleep_for(std::chrono::minutes(10));
}

int act(const std::vector<std::string>& words)
{
    const std::string& action = words.at(1);
    const std::span rest = std::span(words).subspan(2);
    const std::string self = (programFolder() / programFileName("actor")).string();
    if (action == "words") {
        for (const std::string& word : rest)
            std::cout << '[' << word << ']';
    } else if (action == "where") {
        std::cout << std::filesystem::current_path().string();
        for (const std::string& name : rest)
            std::cout << '[' << environmentValue(name.c_str()) << ']';
    } else if (action == "fail") {
        std::cerr << words.at(3);
        return std::stoi(words.at(2));
    } else if (action == "answer") {
        for (std::string line; std::getline(std::cin, line);)
            std::cout << line.size() << ' ' << line.substr(0, 10) << "\r\n" << std::flush;
    } else if (action == "count") {
        for (uint32_t number = 0, end = std::stoul(words.at(2)); number < end; ++number) {
            std::cout.write(reinterpret_cast<const char*>(&number), sizeof number);
            if (number % 1000 == 0)
                std::cerr << std::string(2000, '.');
        }
    } else if (action == "hold") {
        const Descriptor lock = lockFolder(".", Locking::Wait);
        sayAndStay("ready");
    } else if (action == "delegate") {
        // NOLINTNEXTLINE(bugprone-command-processor): a grandchild that ChildProcess did not start.
        return std::system((shellQuoted(self) + " hold").c_str());
    } else if (action == "abandon") {
        ChildProcess holder({self, "hold"});
        std::cout << holder.readLine({}).value_or("") << '\n' << std::flush;
        std::cin.get();
        std::_Exit(0);
    } else if (action == "write") {
        OutputSet set;
        for (int number = std::stoi(words.at(2)); number-- > 0;)
            set.add(std::to_string(number), 3);
        sayAndStay("ready");
    } else if (action == "scratch") {
        const ScratchFolder scratch;
        writeWholeFile(scratch.path() / "file", "scratch");
        sayAndStay(scratch.path().string());
    }
    return 0;
}

} // namespace
} // namespace tierscope

int main(int count, char** words)
try {
    return tierscope::act(tierscope::startConsole(count, words));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
