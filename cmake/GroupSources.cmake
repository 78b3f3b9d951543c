# Most of the compile time goes to the templates that every unit instantiates anew, and not to parsing, so precompiled
# headers save little. So a target is built as a few large units. Each argument is a regex of the paths in one.
# Highway's kernels include themselves, so they stay apart.
function(group_sources target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(source IN LISTS sources)
        file(STRINGS ${source} includesItself REGEX "foreach_target")
        file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
        foreach(group IN LISTS ARGN)
            string(REGEX MATCH "^[a-z]+" name "${group}")
            if(path MATCHES "^(${group})/" AND NOT includesItself)
                set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
            endif()
        endforeach()
    endforeach()
endfunction()

# For code that waits on people and on other programs. It then compiles in little over half the time.
function(optimise_lightly target)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()
