set(desktop ${PROJECT_SOURCE_DIR}/resources/desktop)
set(manual ${CMAKE_INSTALL_DATADIR}/doc/tierscope)

install(TARGETS tierscope-cli)
if(WIN32)
    # The terms of the libraries that are compiled in
    install(DIRECTORY $ENV{TIERSCOPE_LIBRARIES}/terms/ DESTINATION ${manual}/libraries)
else()
    install(FILES ${desktop}/tierscope-cli.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${manual})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${manual})
# Debian looks for the terms under this name. The licence's text alone does not say that later versions apply too.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
file(CONFIGURE OUTPUT copyright @ONLY CONTENT [[
Tierscope is copyright its authors. You may share and change it under version 3 of the GNU General Public License or,
if you prefer, any later version (SPDX: GPL-3.0-or-later). Version 3 follows. Debian also keeps it in
/usr/share/common-licenses/GPL-3.

@licence@]])
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION ${manual})
if(TIERSCOPE_WINDOW)
    install(TARGETS tierscope BUNDLE DESTINATION .)
endif()
if(TIERSCOPE_WINDOW AND LINUX)
    install(FILES ${desktop}/tierscope.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${desktop}/tierscope.desktop DESTINATION ${CMAKE_INSTALL_DATADIR}/applications)
    install(FILES ${desktop}/tierscope.xml DESTINATION ${CMAKE_INSTALL_DATADIR}/mime/packages)
    install(FILES ${desktop}/tierscope.svg DESTINATION ${CMAKE_INSTALL_DATADIR}/icons/hicolor/scalable/apps)
    # Qt loads its platform plugins at run time, so dpkg-shlibdeps cannot see them.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS qt6-qpa-plugins)
endif()

# scripts/package names a built runtime in this variable when it packs.
install(CODE "if(DEFINED ENV{TIERSCOPE_RUNTIME})
    file(INSTALL \"\$ENV{TIERSCOPE_RUNTIME}/\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${runtime_folder}\" USE_SOURCE_PERMISSIONS)
endif()")

if(WIN32)
    set(CPACK_GENERATOR NSIS ZIP)
    set(CPACK_PACKAGE_FILE_NAME tierscope-${PROJECT_VERSION}-windows-x86_64)
    set(CPACK_MODULE_PATH ${PROJECT_SOURCE_DIR}/resources/windows)
    set(CPACK_NSIS_MUI_ICON ${PROJECT_SOURCE_DIR}/resources/windows/tierscope.ico)
else()
    set(CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_NAME tierscope)
set(CPACK_PACKAGE_CONTACT "Tierscope maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "mixed-precision quantiser for GGUF and ONNX models")
set(CPACK_PACKAGE_DESCRIPTION "Shows each tensor's error at every quantisation tier, fits a mix of tiers to a
size, and exports a model for llama.cpp, ONNX Runtime or transformers.js.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter, hicolor-icon-theme, python3-venv, shared-mime-info")
include(CPack)
