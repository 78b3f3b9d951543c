file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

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
target_include_directories(tierscope_core SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR}
    ${CSV_INCLUDE_DIR} ${UTFCPP_INCLUDE_DIR})
target_link_libraries(tierscope_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json hwy::hwy Threads::Threads
    PRIVATE onnx_proto protobuf::libprotobuf ${XXHASH_LIBRARY} ${CSV_LIBRARY} PkgConfig::HTTPLIB PkgConfig::RE2
        Boost::headers yaml-cpp CURL::libcurl)
# The kernels keep vectors in arrays, which the scalable targets forbid. SSSE3 would only add to the build time.
target_compile_definitions(tierscope_core PUBLIC
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
set_target_properties(tierscope_core PROPERTIES UNITY_BUILD ON)
group_sources_by_folder(tierscope_core)
# Keeps Boost.Process out of the rest of its folder.
set_source_files_properties(platform/launch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runtimes/built_in.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -Wno-overlength-strings)
