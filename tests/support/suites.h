#pragma once

#include <QTemporaryDir>
#include <QTest>

#include <filesystem>
#include <functional>

namespace tierscope::testing {

/// Makes a suite known to the test program, which runs the one that its first argument names.
bool addSuite(const char* name, QObject* (*make)()) noexcept;

/// A real model from tests/support/fixtures.py.
std::filesystem::path fixture(const char* name);

/// A new, empty folder that goes when the program ends.
std::filesystem::path scratchFolder();

std::string contentsOf(const std::filesystem::path& path);

/// The message of what the call throws, or an empty string.
QString failureOf(const std::function<void()>& call);

} // namespace tierscope::testing

#define TIERSCOPE_SUITE(name, Suite)                                                                                   \
    const bool is##Suite##Added = tierscope::testing::addSuite(name, []() -> QObject* { return new (Suite); })
