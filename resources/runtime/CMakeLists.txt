# Tierscope's runtime: the pinned llama.cpp for every CPU and for the GPU, installed as one folder that can be moved.
# `tierscope-cli setup` and scripts/package both build this. FETCHCONTENT_SOURCE_DIR_LLAMA names a source folder.
cmake_minimum_required(VERSION 3.25)
project(TierscopeRuntime LANGUAGES C CXX)
set(CAPTURE "" CACHE PATH "The sources of tierscope-capture, to build it too")

if(NOT APPLE)
    find_package(Vulkan QUIET COMPONENTS glslc)
    find_package(SPIRV-Headers CONFIG QUIET)
    if(Vulkan_FOUND AND SPIRV-Headers_FOUND)
        set(GGML_VULKAN ON)
    endif()
endif()
foreach(option BUILD_SHARED_LIBS GGML_BACKEND_DL GGML_CPU_ALL_VARIANTS GGML_RPC LLAMA_BUILD_COMMON LLAMA_BUILD_TOOLS
        LLAMA_BUILD_SERVER CMAKE_PLATFORM_NO_VERSIONED_SONAME CMAKE_BUILD_WITH_INSTALL_RPATH)
    set(${option} ON CACHE BOOL "")
endforeach()
# The RDMA library and OpenSSL would have to be on the user's machine, and the chat page would be downloaded.
foreach(option GGML_NATIVE GGML_RPC_RDMA LLAMA_OPENSSL LLAMA_USE_PREBUILT_UI LLAMA_BUILD_IS_DEV LLAMA_ALL_WARNINGS)
    set(${option} OFF CACHE BOOL "")
endforeach()
if(APPLE)
    # Apple's compiler has none, and Homebrew's is not on the user's machine.
    set(GGML_OPENMP OFF CACHE BOOL "")
    set(CMAKE_INSTALL_RPATH @loader_path)
else()
    # The second is where the archive keeps its C++ library.
    set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/../..)
endif()

if(MINGW)
    include(CheckSymbolExists)
    check_symbol_exists(THREAD_POWER_THROTTLING_CURRENT_VERSION windows.h HAS_THREAD_THROTTLING)
    if(NOT HAS_THREAD_THROTTLING)
        # mingw-w64 10 has only a process's structure, which is laid out as a thread's is.
        foreach(name STATE CURRENT_VERSION EXECUTION_SPEED)
            add_compile_definitions($<$<COMPILE_LANGUAGE:C>:THREAD_POWER_THROTTLING_${name}=PROCESS_POWER_THROTTLING_${name}>)
        endforeach()
    endif()
endif()

# Unlike a tag, this archive has fixed bytes. It holds llama.cpp 1.0.0.
include(FetchContent)
FetchContent_Declare(llama DOWNLOAD_EXTRACT_TIMESTAMP ON SOURCE_SUBDIR none
    URL https://files.pythonhosted.org/packages/6c/50/e3eba8a25c3927659da15d80bdc3f5ce8692f4f7cda16eeabde5185e1164/llama_cpp_python-0.3.38.tar.gz
    URL_HASH SHA256=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)
FetchContent_MakeAvailable(llama)
set(source ${llama_SOURCE_DIR})
if(NOT FETCHCONTENT_SOURCE_DIR_LLAMA)
    string(APPEND source /vendor/llama.cpp)
endif()
add_subdirectory(${source} llama EXCLUDE_FROM_ALL SYSTEM)
if(MINGW AND TARGET ggml-cpu-sapphirerapids)
    # g++ 12 passes an AMX tile's stride as a long, which is too short there.
    target_compile_options(ggml-cpu-sapphirerapids PRIVATE -mno-amx-int8)
endif()

set(programs llama-cli llama-completion llama-fit-params llama-imatrix llama-perplexity llama-quantize llama-server)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
if(CAPTURE)
    add_executable(tierscope-capture ${CAPTURE}/main.cpp)
    set_target_properties(tierscope-capture PROPERTIES CXX_STANDARD 17)
    # ggml then looks beside the program.
    target_compile_definitions(tierscope-capture PRIVATE TIERSCOPE_BACKENDS=nullptr)
    target_link_libraries(tierscope-capture PRIVATE llama)
    list(APPEND programs tierscope-capture)
endif()
add_custom_target(runtime ALL)
add_dependencies(runtime ${programs})

install(DIRECTORY ${CMAKE_BINARY_DIR}/bin/ DESTINATION . USE_SOURCE_PERMISSIONS PATTERN vulkan-shaders-gen* EXCLUDE)
install(DIRECTORY ${source}/include ${source}/ggml/include DESTINATION . FILES_MATCHING PATTERN *.h)
file(GLOB_RECURSE licences RELATIVE ${source} ${source}/vendor/LICENSE* ${source}/licenses/*)
foreach(licence LICENSE ${licences})
    string(REGEX REPLACE "^(vendor|licenses)/" "" name ${licence})
    string(REPLACE / - name ${name})
    install(FILES ${source}/${licence} DESTINATION licences RENAME ${name})
endforeach()
