cmake_minimum_required(VERSION 3.25)
project(Tierscope VERSION 0.1.0 LANGUAGES CXX)

option(TIERSCOPE_WINDOW "Build the window, which links Qt and QCustomPlot (GPL-3)" ON)
option(TIERSCOPE_TESTS "Build the tests and benchmarks" OFF)
option(TIERSCOPE_FUZZER "Build the libFuzzer program, which needs clang" OFF)
option(TIERSCOPE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# moc need not wait for the core library to be built.
set(CMAKE_AUTOGEN_ORIGIN_DEPENDS OFF)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
        CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

# Contraction would let the compiler choose where to round, and exported bytes would depend on the build.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wno-missing-field-initializers
    $<$<BOOL:${TIERSCOPE_WERROR}>:-Werror>)
# g++ 12 reports overlapping copies inside std::string that cannot happen.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
add_compile_definitions(TIERSCOPE_VERSION="${PROJECT_VERSION}")

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(CLI11 REQUIRED)
# ONNX's package needs protobuf's targets to exist already.
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

include(cmake/GroupSources.cmake)
add_subdirectory(core)
if(TIERSCOPE_WINDOW)
    find_package(Qt6 6.4 REQUIRED COMPONENTS Widgets PrintSupport)
    find_package(QCustomPlotQt6 REQUIRED)
    add_subdirectory(ui)
endif()
add_subdirectory(app)
include(cmake/Install.cmake)

if(TIERSCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
