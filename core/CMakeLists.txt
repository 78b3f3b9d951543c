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
file(GLOB texts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/resources/eval/*.txt ${PROJECT_SOURCE_DIR}/resources/eval/*.jsonl
    ${PROJECT_SOURCE_DIR}/resources/convert/*.*)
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

set(public_libraries fmt::fmt nlohmann_json::nlohmann_json hwy::hwy Threads::Threads)
add_library(core_dependencies INTERFACE)
target_include_directories(core_dependencies INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(core_dependencies SYSTEM INTERFACE ${BOOST_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})
target_link_libraries(core_dependencies
    INTERFACE ${public_libraries} onnx_and_yaml protozero_and_csv PkgConfig::RE2 CURL::libcurl ${CMAKE_DL_LIBS})

set(upper_layers "actions|report|runtimes|hub|eval/workload|eval/sensitivity")
set(upper_sources ${sources})
list(FILTER upper_sources INCLUDE REGEX "/core/(${upper_layers})/[^/]*(/[^/]*)?$")
list(REMOVE_ITEM sources ${upper_sources})
add_library(upper_layers OBJECT ${upper_sources})
target_link_libraries(upper_layers PRIVATE core_dependencies)
optimise_lightly(upper_layers)
group_sources(upper_layers ${upper_layers})

add_library(tierscope_core STATIC $<TARGET_OBJECTS:upper_layers> ${sources} ${CMAKE_CURRENT_BINARY_DIR}/runtimes/built_in.cpp)
target_include_directories(tierscope_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tierscope_core PUBLIC ${public_libraries} PRIVATE core_dependencies)
if(WIN32)
    target_link_libraries(tierscope_core PRIVATE ws2_32 bcrypt)
    # A target of its own, since windres passes the definitions below through a shell unquoted.
    add_library(manifest OBJECT ${PROJECT_SOURCE_DIR}/resources/windows/tierscope.rc)
    target_link_libraries(tierscope_core INTERFACE $<TARGET_OBJECTS:manifest>)
else()
    find_package(OpenSSL REQUIRED COMPONENTS Crypto)
    # Before glibc 2.34, shm_unlink is in librt.
    target_link_libraries(tierscope_core PRIVATE OpenSSL::Crypto $<$<PLATFORM_ID:Linux>:rt>)
endif()
# The kernels keep vectors in arrays, which the scalable targets forbid. The rest would only add to the build time.
target_compile_definitions(tierscope_core PUBLIC
    "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
# Highway's NEON functions are marked as using AES, so g++ would not inline them into std::array's. No code here uses it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    file(GLOB_RECURSE kernels tiers/*.cpp)
    set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -march=armv8-a+crypto)
endif()
group_sources(tierscope_core "base|platform|tasks|storage" "tiers|model|analysis|planning|export|eval" "gguf|checkpoint" onnx)
# Keeps Boost.Process, and the windows.h that libcurl includes, out of the rest of their units.
set_source_files_properties(platform/posix/launch.cpp base/http.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runtimes/built_in.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
