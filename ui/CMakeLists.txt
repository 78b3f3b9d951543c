file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(tierscope_ui STATIC ${sources} ${PROJECT_SOURCE_DIR}/resources/resources.qrc)
# A cross build's Qt may lack the zstd that this system's rcc has.
set_target_properties(tierscope_ui PROPERTIES AUTOMOC ON AUTORCC ON AUTORCC_OPTIONS --no-zstd)
target_include_directories(tierscope_ui PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tierscope_ui
    PUBLIC tierscope_core Qt6::Widgets
    PRIVATE Qt6::PrintSupport QCustomPlotQt6::QCustomPlotQt6)

optimise_lightly(tierscope_ui)
group_sources(tierscope_ui "common|document|matrix|overview|plots" "compare|goal|inspector|panels|running|window")
