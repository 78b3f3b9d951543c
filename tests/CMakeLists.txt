add_executable(codec_bench bench/codec_bench.cpp)
target_include_directories(codec_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(codec_bench PRIVATE tierscope_core)
