# protozero, libcsv and QCustomPlot, from Debian's source packages.
enable_language(C)
include(FetchContent)
# Their warnings are not ours to mend.
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -w)

# Sets NAME_SOURCE_DIR. A release moves to the second address when its support ends.
macro(fetch name file hash)
    FetchContent_Declare(${name} URL http://deb.debian.org/debian/pool/main/${file}
        http://archive.debian.org/debian/pool/main/${file} URL_HASH SHA256=${hash} DOWNLOAD_EXTRACT_TIMESTAMP ON
        SOURCE_SUBDIR none ${ARGN})
    FetchContent_MakeAvailable(${name})
    file(GLOB terms ${${name}_SOURCE_DIR}/LICENSE* ${${name}_SOURCE_DIR}/COPYING* ${${name}_SOURCE_DIR}/GPL.txt)
    if(terms)
        install(FILES ${terms} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tierscope/libraries/${name})
    endif()
endmacro()

fetch(protozero p/protozero/protozero_1.8.1.orig.tar.gz
    6c7a896f1dc08435e8cd4f3780ff688cd0bfce6890599b755f6f3cb36398dc25)
fetch(csv libc/libcsv/libcsv_3.0.3+dfsg.orig.tar.gz 06fddfaca720a4be7603bad63eb1833bca5b6c5a69b42b1c518a02cda2a73aef)
add_library(protozero_and_csv STATIC ${csv_SOURCE_DIR}/libcsv.c)
target_include_directories(protozero_and_csv PUBLIC ${protozero_SOURCE_DIR}/include ${csv_SOURCE_DIR})

if(TIERSCOPE_WINDOW)
    fetch(plot_patches q/qcustomplot/qcustomplot_2.1.0+dfsg1-3.1.debian.tar.xz
        d176bc930aae1f5e3152fa55a6488c21791db4efc0fcc243998aedee1338ce4c)
    # Without Debian's patch, Qt 6's moc cannot read its header.
    fetch(plot q/qcustomplot/qcustomplot_2.1.0+dfsg1.orig.tar.gz
        b633167e3d4352ea5aa66bb7d51f7db43b82558cdab9231823ae8af338ab22d4
        PATCH_COMMAND patch --silent --binary -p1 --input ${plot_patches_SOURCE_DIR}/patches/02_fix_header_build.patch)
    add_library(qcustomplot STATIC ${plot_SOURCE_DIR}/qcustomplot.cpp ${plot_SOURCE_DIR}/qcustomplot.h)
    set_target_properties(qcustomplot PROPERTIES AUTOMOC ON)
    target_compile_options(qcustomplot PRIVATE -O1)
    target_include_directories(qcustomplot PUBLIC ${plot_SOURCE_DIR})
    target_link_libraries(qcustomplot PUBLIC Qt6::Widgets Qt6::PrintSupport)
    add_library(QCustomPlotQt6::QCustomPlotQt6 ALIAS qcustomplot)
endif()
