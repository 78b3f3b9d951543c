# shellcheck shell=bash
# Builds resources/runtime, the llama.cpp that a package holds. Every step goes on where it was stopped.
# shellcheck source=scripts/cross-libraries.sh
source "$(dirname "${BASH_SOURCE[0]}")/cross-libraries.sh"

llama_tag=v1.0.0
runtime_tools=$tools/runtime-tools

# Prints the folder of llama.cpp's source.
llama_source() {
    local folder=${LLAMA_SOURCE:-$tools/llama.cpp-$llama_tag}
    if [[ -z ${LLAMA_SOURCE:-} && ! -d $folder ]]; then
        rm -rf "$folder.partial"
        if ! git clone --quiet --depth 1 --branch "$llama_tag" https://github.com/ggml-org/llama.cpp "$folder.partial"; then
            echo "llama.cpp $llama_tag could not be cloned. Name a folder that has its source in LLAMA_SOURCE." >&2
            return 1
        fi
        mv "$folder.partial" "$folder"
    fi
    if [[ ! -f $folder/include/llama.h ]]; then
        echo "$folder is not llama.cpp's source: it has no include/llama.h." >&2
        return 1
    fi
    (cd "$folder" && pwd)
}

# Debian 12's shader compiler is too old for the GPUs' matrix units. With this g++ and C library, one runtime suits both
# the archive and Debian 12. A newer glslang writes what these spirv-tools cannot read.
ensure_runtime_tools() {
    local packages=(gcc=12 gxx=12 sysroot_linux-64=2.28 binutils patchelf cmake ninja shaderc=2026.2 glslang=16.2
        spirv-tools=2026.2 libvulkan-headers libvulkan-loader spirv-headers) program
    [[ ! -f $runtime_tools/whole ]] || return 0
    program=$(require_conda_program)
    rm -rf "$runtime_tools"
    "$program" create --yes --quiet --prefix "$runtime_tools" --override-channels --channel conda-forge "${packages[@]}" >&2
    touch "$runtime_tools/whole"
}

# build_runtime SYSTEM [CMAKE OPTION...]: into build/runtime-SYSTEM/whole.
build_runtime() {
    local folder=$root/build/runtime-$1 source
    source=$(llama_source) || exit
    cmake -S "$root/resources/runtime" -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
        -DFETCHCONTENT_SOURCE_DIR_LLAMA="$source" -DCAPTURE="$root/app/capture" "${@:2}"
    cmake --build "$folder" -j "$(getconf _NPROCESSORS_ONLN)"
    rm -rf "$folder/whole"
    cmake --install "$folder" --prefix "$folder/whole" >/dev/null
} >&2

build_linux_runtime() (
    ensure_runtime_tools
    PATH=$runtime_tools/bin:$PATH
    build_runtime linux -DCMAKE_PREFIX_PATH="$runtime_tools" -DGGML_VULKAN=ON -DCMAKE_C_COMPILER=gcc \
        -DCMAKE_CXX_COMPILER=g++ -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$runtime_tools/lib"
    cd "$root/build/runtime-linux/whole" || exit
    strip --strip-unneeded lib*.so llama-* tierscope-*
    # conda's compiler adds its own folder.
    # shellcheck disable=SC2016 # The loader expands it.
    patchelf --set-rpath '$ORIGIN:$ORIGIN/../..' lib*.so llama-* tierscope-*
)

build_windows_runtime() {
    ensure_runtime_tools
    local folder=$root/build/runtime-windows prefix=$TIERSCOPE_LIBRARIES/usr compiler=x86_64-w64-mingw32-g++-posix library
    # The headers suit any system, and the loader exports the same names on each. A GPU's driver brings vulkan-1.dll.
    if [[ ! -f $prefix/lib/libvulkan-1.a ]]; then
        cp -R "$runtime_tools"/include/{vulkan,vk_video,spirv} "$prefix/include"
        mkdir -p "$prefix/share/cmake"
        cp -R "$runtime_tools/share/cmake/SPIRV-Headers" "$prefix/share/cmake"
        nm --dynamic --defined-only --format=just-symbols "$runtime_tools/lib/libvulkan.so" | sed '1i EXPORTS' >"$prefix/lib/vulkan.def"
        x86_64-w64-mingw32-dlltool --input-def "$prefix/lib/vulkan.def" --dllname vulkan-1.dll \
            --output-lib "$prefix/lib/libvulkan-1.a"
    fi
    # Its programs pass C++ objects to its libraries, so they share one C++ library.
    build_runtime windows --toolchain "$root/cmake/toolchains/windows.cmake" -DCMAKE_EXE_LINKER_FLAGS= -DGGML_VULKAN=ON \
        -DVulkan_GLSLC_EXECUTABLE="$runtime_tools/bin/glslc"
    for library in stdc++-6 gcc_s_seh-1 gomp-1 winpthread-1; do
        cp "$("$compiler" -print-file-name="lib$library.dll")" "$folder/whole"
    done
    x86_64-w64-mingw32-strip --strip-unneeded "$folder"/whole/*.{dll,exe}
}
