add_executable(tierscope-cli cli/main.cpp cli/commands.cpp cli/running_commands.cpp)
set_target_properties(tierscope-cli PROPERTIES UNITY_BUILD ON)
target_include_directories(tierscope-cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tierscope-cli PRIVATE tierscope_core CLI11::CLI11)

if(TIERSCOPE_WINDOW)
    add_executable(tierscope window/main.cpp)
    target_link_libraries(tierscope PRIVATE tierscope_ui)
endif()
