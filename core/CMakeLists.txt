file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tierscope_core STATIC ${sources})
target_include_directories(tierscope_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(tierscope_core SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(tierscope_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json hwy::hwy Threads::Threads
    PRIVATE onnx_proto protobuf::libprotobuf ${XXHASH_LIBRARY} ${CMAKE_DL_LIBS})
# The kernels keep vectors in arrays, which the scalable targets forbid. SSSE3 would only add to the build time.
target_compile_definitions(tierscope_core PUBLIC
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
set_target_properties(tierscope_core PROPERTIES UNITY_BUILD ON)
group_sources_by_folder(tierscope_core)
