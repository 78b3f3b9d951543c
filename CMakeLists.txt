cmake_minimum_required(VERSION 3.25)
project(Tierscope VERSION 0.2.0 LANGUAGES CXX)

option(TIERSCOPE_WINDOW "Build the window, which links Qt and QCustomPlot (GPL-3)" ON)
option(TIERSCOPE_TESTS "Build the tests and benchmarks" OFF)
option(TIERSCOPE_FUZZER "Build the libFuzzer program, which needs clang" OFF)
option(TIERSCOPE_FETCH "Download and build protozero, libcsv and QCustomPlot" OFF)
option(TIERSCOPE_PLAIN_POSIX "On Linux too, use only what macOS also has" OFF)
option(TIERSCOPE_WERROR "Treat compiler warnings as errors" OFF)
# Where a package has llama.cpp, from the folder above the programs'
if(APPLE)
    set(runtime_folder Resources/llama.cpp)
    set(CMAKE_INSTALL_BINDIR Tierscope.app/Contents/MacOS)
    set(CMAKE_INSTALL_DATAROOTDIR Tierscope.app/Contents/Resources)
else()
    set(runtime_folder lib/tierscope/llama.cpp)
endif()
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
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
# Before version 20, libc++ keeps std::stop_token behind this.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang AND (APPLE OR CMAKE_CXX_FLAGS MATCHES "libc\\+\\+"))
    add_compile_options(-fexperimental-library)
    add_link_options(-fexperimental-library)
endif()
if(MINGW)
    enable_language(RC)
    add_compile_definitions(WIN32_LEAN_AND_MEAN NOGDI)
    # As much stack as Linux gives, which deep graphs are tested with. mingw-w64 gives 2 MiB.
    add_link_options(LINKER:--stack,8388608)
endif()

include(cmake/Libraries.cmake)
include(cmake/GroupSources.cmake)
add_subdirectory(core)
if(TIERSCOPE_WINDOW)
    add_subdirectory(ui)
endif()
add_subdirectory(app)
include(cmake/Install.cmake)

if(TIERSCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
