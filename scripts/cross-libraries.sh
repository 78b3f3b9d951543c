# shellcheck shell=bash
# Tierscope's libraries for another system, from Debian's packages and into TIERSCOPE_LIBRARIES. Needs common.sh.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

cross=$tools/cross

# private_apt ARCHITECTURE ARGUMENTS...: apt-get with lists of its own, as on a machine with nothing installed.
private_apt() {
    local state=$cross/apt-$1
    local options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state"
        -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o "Dir::Etc::SourceList=$state/sources.list"
        -o Dir::Etc::SourceParts=- -o "APT::Sandbox::User=$(id -un)")
    if [[ ! -f $state/listed ]]; then
        mkdir -p "$state"/{lists,archives}/partial
        printf '%s http://deb.debian.org/debian bookworm main\n' deb deb-src >"$state/sources.list"
        apt-get "${options[@]}" update
        touch "$state/listed"
    fi
    apt-get "${options[@]}" "${@:2}"
}

# unpack_packages ARCHITECTURE PACKAGE...: with all that they depend on.
unpack_packages() {
    local archives=$cross/apt-$1/archives package
    private_apt "$1" install --yes --download-only --no-install-recommends -o "Dir::Cache::archives=$archives" "${@:2}"
    for package in "$archives"/*.deb; do
        dpkg-deb --extract "$package" "$TIERSCOPE_LIBRARIES"
        rm "$package"
    done
}

# The libraries that are headers alone, and so suit any system.
unpack_headers() {
    local folder=$cross/headers package
    mkdir -p "$folder"
    (cd "$folder" && private_apt amd64 download libboost1.81-dev libcli11-dev nlohmann-json3-dev libutfcpp-dev \
        libxxhash-dev)
    for package in "$folder"/*.deb; do
        dpkg-deb --extract "$package" "$TIERSCOPE_LIBRARIES"
    done
    # With those of ONNX's messages and of the compiler's own libraries
    for package in "$TIERSCOPE_LIBRARIES"/usr/share/doc/*/ /usr/share/doc/{libonnx-dev,mingw-w64-common,gcc-mingw-w64-base}/; do
        install -D --mode 644 "$package/copyright" "$TIERSCOPE_LIBRARIES/terms/$(basename "$package").txt"
    done
}

# g++ 12.2 writes paths as UTF-8 but reads them as Latin-1 (GCC bug 95048). This header is found before its own.
mend_path_header() {
    local headers=/usr/lib/gcc/x86_64-w64-mingw32/12-posix/include/c++
    mkdir -p "$TIERSCOPE_LIBRARIES/usr/include/bits"
    sed 's/std::codecvt<wchar_t, char, std::mbstate_t>/std::codecvt_utf8_utf16<wchar_t>/' "$headers/bits/fs_path.h" \
        >"$TIERSCOPE_LIBRARIES/usr/include/bits/fs_path.h"
}

# install_library SYSTEM NAME FOLDER [CMAKE OPTION...]
install_library() {
    local binaries=$cross/$1-build/$2 terms=$TIERSCOPE_LIBRARIES/terms
    # None of these is where the time goes, and -O1 builds in half the time.
    cmake -S "$3" -B "$binaries" -G Ninja --log-level=ERROR -Wno-dev --no-warn-unused-cli \
        --toolchain "$root/cmake/toolchains/$1.cmake" --install-prefix "$TIERSCOPE_LIBRARIES/usr" \
        -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE='-O1 -DNDEBUG -w' \
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:4}"
    cmake --build "$binaries" -j "$(nproc)" --target install
    [[ ! -f $3/debian/copyright ]] || install -D --mode 644 "$3/debian/copyright" "$terms/$2.txt"
}

# Prints the folder of a source package, with Debian's patches.
source_of() {
    local folder=$cross/sources/$1
    mkdir -p "$folder"
    [[ -d $folder/tree ]] ||
        (cd "$folder" && private_apt amd64 source --download-only "$1" && dpkg-source -q -x --no-check ./*.dsc tree) >&2
    echo "$folder/tree"
}

# install_from_source SYSTEM PACKAGE [CMAKE OPTION...]
install_from_source() {
    install_library "$1" "$2" "$(source_of "$2")" "${@:3}"
}

# Debian leaves out its generated tables, and its CMake build leaves out its pkg-config file.
install_re2() {
    local folder prefix=$TIERSCOPE_LIBRARIES/usr
    folder=$(source_of re2)
    ensure_packages make python3-six unicode-data
    PATH=/usr/bin:$PATH make -s -C "$folder" REBUILD_TABLES=1 re2/{perl_groups,unicode_casefold,unicode_groups}.cc
    install_library "$1" re2 "$folder" -DRE2_BUILD_TESTING=OFF
    mkdir -p "$prefix/lib/pkgconfig"
    sed "s|@includedir@|$prefix/include|; s|@libdir@|$prefix/lib|" "$folder/re2.pc" >"$prefix/lib/pkgconfig/re2.pc"
}

# Those that are tied to one C++ library.
install_cxx_libraries() {
    ensure_packages dpkg-dev protobuf-compiler
    install_from_source "$1" fmtlib -DFMT_{TEST,DOC}=OFF
    install_from_source "$1" highway -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
    install_from_source "$1" yaml-cpp -DYAML_CPP_BUILD_{TESTS,TOOLS}=OFF
    install_re2 "$1"
    install_from_source "$1" googletest
    install_from_source "$1" protobuf -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF
    install_library "$1" onnx "$root/cmake/onnx_proto"
}

# Static, with the programs of Debian's own Qt, which is the same release. Debian leaves out the tablets' headers.
install_qt() {
    ensure_packages qt6-base-dev
    install_from_source "$1" qt6-base -DQT_HOST_PATH=/usr -DQT_HOST_PATH_CMAKE_DIR=/usr/lib/x86_64-linux-gnu/cmake \
        -DINPUT_opengl=no -DFEATURE_{concurrent,dbus,network,sql,xml,tabletevent,vulkan,jpeg,gif,ico,pkg_config}=OFF \
        -DFEATURE_{graphicseffect,mdiarea,wizard,calendarwidget,datetimeedit,colordialog,fontdialog,lcdnumber}=OFF
}

# ensure_libraries_for SYSTEM: and its compiler.
ensure_libraries_for() {
    export TIERSCOPE_LIBRARIES=$cross/$1
    case $1 in
    arm) ensure_packages g++-aarch64-linux-gnu qemu-user ;;
    windows) ensure_packages g++-mingw-w64-x86-64-posix wine wine64 ;;
    libcxx) ensure_packages clang-19 libc++-19-dev libc++abi-19-dev ;;
    esac
    local receipt=$TIERSCOPE_LIBRARIES/made-by.sh
    cmp -s "${BASH_SOURCE[0]}" "$receipt" && return
    mkdir -p "$TIERSCOPE_LIBRARIES"
    case $1 in
    arm)
        unpack_packages arm64 libstdc++-12-dev "${core_libraries[@]}" libgmock-dev
        ;;
    windows)
        unpack_headers
        mend_path_header
        install_cxx_libraries windows
        install_from_source windows curl -DHTTP_ONLY=ON -DCURL_USE_SCHANNEL=ON -DBUILD_CURL_EXE=OFF -DCURL_ZLIB=OFF \
            -DCURL_USE_{LIBPSL,LIBSSH2}=OFF -DUSE_LIBIDN2=OFF
        ;;
    libcxx) install_cxx_libraries libcxx ;;
    esac >&2
    cp "${BASH_SOURCE[0]}" "$receipt"
}
