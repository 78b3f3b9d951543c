# All that Tierscope needs to be built and run, for any Linux and without root. scripts/run makes it by itself.
name: tierscope
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - gxx=14
  # The oldest C library that what is built here runs on.
  - sysroot_linux-64=2.28
  - cmake
  - jq
  - ninja
  - patch
  - patchelf
  - pkgconf
  - qt6-main=6.12
  - libgl-devel
  - cli11
  - fmt
  - libboost-headers
  - libcurl
  - openssl
  - libhwy
  - libonnx
  - libprotobuf
  - nlohmann_json
  - re2
  - utfcpp
  - xxhash
  - yaml-cpp
