file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(WIN32)
    set(other_systems "posix|linux|plain")
elseif(LINUX AND NOT TIERSCOPE_PLAIN_POSIX)
    set(other_systems "windows|plain")
else()
    set(other_systems "windows|linux")
endif()
list(FILTER sources EXCLUDE REGEX "/platform/(${other_systems})/[^/]*$")

# The runners' sources and the default texts and questions are compiled in, so the programs need no data folder.
file(GLOB texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/eval/*.txt ${PROJECT_SOURCE_DIR}/resources/eval/*.jsonl)
foreach(file IN LISTS texts)
    cmake_path(GET file STEM name)
    file(READ ${file} ${name})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${texts})
function(list_built_in variable pattern)
    file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${pattern})
    foreach(file IN LISTS files)
        cmake_path(GET file FILENAME name)
        file(READ ${file} source)
        string(APPEND pairs "{\"${name}\", R\"built_in(${source})built_in\"},")
    endforeach()
    set(${variable} "${pairs}" PARENT_SCOPE)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
endfunction()
list_built_in(capture_sources app/capture/*.*)
list_built_in(onnx_scripts resources/eval/*.py)
configure_file(${PROJECT_SOURCE_DIR}/cmake/built_in.cpp.in runtimes/built_in.cpp @ONLY)

add_library(tierscope_core STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/runtimes/built_in.cpp)
target_include_directories(tierscope_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tierscope_core SYSTEM PRIVATE ${BOOST_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})
target_link_libraries(tierscope_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json hwy::hwy Threads::Threads
    PRIVATE onnx_and_yaml protozero_and_csv PkgConfig::RE2 CURL::libcurl ${CMAKE_DL_LIBS})
if(WIN32)
    target_link_libraries(tierscope_core PRIVATE ws2_32)
    # A target of its own, since windres passes the definitions below through a shell unquoted.
    add_library(manifest OBJECT ${PROJECT_SOURCE_DIR}/resources/windows/tierscope.rc)
    target_link_libraries(tierscope_core INTERFACE $<TARGET_OBJECTS:manifest>)
endif()
# The kernels keep vectors in arrays, which the scalable targets forbid. The rest would only add to the build time.
target_compile_definitions(tierscope_core PUBLIC
    "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
# Highway's NEON functions are marked as using AES, so g++ would not inline them into std::array's. No code here uses it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    file(GLOB_RECURSE kernels tiers/*.cpp)
    set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -march=armv8-a+crypto)
endif()
set_target_properties(tierscope_core PROPERTIES UNITY_BUILD ON)
group_sources_by_folder(tierscope_core)
# Keeps Boost.Process, and the windows.h that libcurl includes, out of the rest of their folders.
set_source_files_properties(platform/posix/launch.cpp base/http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runtimes/built_in.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
