# Windows on x86-64, with Debian's mingw-w64. TIERSCOPE_LIBRARIES is the folder that scripts/cross fills.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_CROSSCOMPILING_EMULATOR wine)
# g++ does not align the stack for AVX there, and yet spills to it as if it had. It also counts on the
# registers that its own copy of a template leaves alone, though the linker may keep another file's copy.
set(CMAKE_C_FLAGS_INIT "-Wa,-muse-unaligned-vector-move,-mbig-obj -fno-ipa-ra -D_WIN32_WINNT=0x0A00")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})

set(CMAKE_FIND_ROOT_PATH $ENV{TIERSCOPE_LIBRARIES} /usr/x86_64-w64-mingw32)
set(CMAKE_PREFIX_PATH /usr)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} $ENV{TIERSCOPE_LIBRARIES}/usr/lib/pkgconfig)
