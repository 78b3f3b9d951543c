# This machine, with clang and libc++ as on macOS. TIERSCOPE_LIBRARIES is the folder that scripts/cross fills.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
set(CMAKE_PREFIX_PATH $ENV{TIERSCOPE_LIBRARIES}/usr)
