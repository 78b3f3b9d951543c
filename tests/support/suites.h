#pragma once

#include "support/files.h"

#include <QTest>

namespace tierscope::testing {

/// Makes a suite known to the test program, which runs the one that its first argument names.
bool addSuite(const char* name, QObject* (*make)()) noexcept;

} // namespace tierscope::testing

#define TIERSCOPE_SUITE(name, Suite)                                                                                   \
    const bool is##Suite##Added = tierscope::testing::addSuite(name, []() -> QObject* { return new (Suite); })
