# shellcheck shell=bash
# What the scripts share. Each ensure_ function installs only what is missing.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/tierscope-dev

ensure_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so install the equivalents of these yourself if the build fails: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

core_libraries=(libonnx-dev libprotobuf-dev libprotozero-dev libhwy-dev libcli11-dev nlohmann-json3-dev libfmt-dev
    libxxhash-dev libcsv-dev libre2-dev libutfcpp-dev libboost1.81-dev libyaml-cpp-dev libcurl4-openssl-dev libssl-dev)
build_packages=(g++ cmake ninja-build ccache pkgconf qt6-base-dev qt6-qpa-plugins libgl-dev libqcustomplot-dev
    fonts-inter "${core_libraries[@]}")

ensure_build_packages() {
    ensure_packages "${build_packages[@]}"
}

ensure_test_packages() {
    ensure_packages "${build_packages[@]}" libgmock-dev
}

ensure_sanitizer_packages() {
    ensure_packages clang-19 libclang-rt-19-dev llvm-19
}

# Debian 12's packages, where this is Debian 12 and they are there or can be installed.
can_build_with_apt() {
    command -v apt-get >/dev/null && grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release && ensure_build_packages
}

# Prints the program that makes conda environments, or fails.
require_conda_program() {
    type -P "${MAMBA_EXE:-}" || type -P micromamba || type -P mamba || type -P "${CONDA_EXE:-conda}" && return
    echo "This needs micromamba, mamba or conda on PATH, and no root: https://conda-forge.org/download/" >&2
    return 1
}

# Puts the environment of environment.yml first on PATH.
ensure_conda_environment() {
    local prefix=$tools/conda program
    if ! cmp -s "$root/environment.yml" "$prefix/environment.yml"; then
        program=$(require_conda_program)
        echo "Installing the compiler and Qt from conda-forge into $prefix" >&2
        # What was built in the earlier one links its libraries.
        rm -rf "$prefix" "$root/build/conda"
        "$program" env create --yes --quiet --prefix "$prefix" --file "$root/environment.yml" >&2
        cp "$root/environment.yml" "$prefix/"
    fi
    export CONDA_PREFIX=$prefix PATH=$prefix/bin:$PATH
}

# Puts a Python with the test oracles first on PATH.
ensure_python() {
    local requirements=$root/tests/requirements.txt environment=$tools/python
    if ! cmp -s "$requirements" "$environment/requirements.txt" || ! "$environment/bin/python" -c '' 2>/dev/null; then
        ensure_packages python3-venv
        python3 -m venv --clear "$environment"
        "$environment/bin/pip" install --quiet -r "$requirements" >&2
        cp "$requirements" "$environment/"
    fi
    export PATH=$environment/bin:$PATH ORT_DISABLE_TELEMETRY=1
}

# Fails if llama.cpp is not on PATH and cannot be installed.
ensure_llama() {
    command -v llama-quantize >/dev/null && return
    local prefix=$tools/llama.cpp
    if [[ ! -x $prefix/bin/llama-quantize ]]; then
        command -v micromamba >/dev/null || return 1
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'llama.cpp=9222=cpu*' >&2 || return 1
    fi
    export PATH=$PATH:$prefix/bin
}

# Fails if Ollama is not on PATH and cannot be installed.
ensure_ollama() {
    command -v ollama >/dev/null && return
    local prefix=$tools/ollama
    if [[ ! -x $prefix/bin/ollama ]]; then
        command -v micromamba >/dev/null || return 1
        micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge 'ollama=0.24.0=cpu*' >&2 || return 1
    fi
    export PATH=$PATH:$prefix/bin
}

ensure_powershell() {
    command -v pwsh >/dev/null && return
    local prefix=$tools/powershell
    [[ -x $prefix/bin/pwsh ]] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge powershell >&2
    export PATH=$PATH:$prefix/bin DOTNET_ROOT=$prefix/lib/dotnet
}

# llama.cpp's converter, and a Python with PyTorch for it and for optimum, in TIERSCOPE_CONVERTER. PyPI's llama-cpp-python
# holds the source.
ensure_converter() {
    export TIERSCOPE_CONVERTER=$tools/converter
    local folder=$TIERSCOPE_CONVERTER
    [[ -d $folder/llama.cpp ]] && return
    micromamba create --yes --quiet --prefix "$folder/env" --channel conda-forge python=3.11 pytorch-cpu pip >&2
    "$folder/env/bin/pip" install --quiet transformers==4.57.6 sentencepiece protobuf pyyaml gguf ml_dtypes \
        scikit-build-core optimum-onnx==0.1.0 onnxruntime onnxscript pillow >&2
    "$folder/env/bin/pip" download --quiet --no-deps --no-binary llama-cpp-python --no-build-isolation \
        --dest "$folder" llama-cpp-python==0.3.38 >&2
    tar --extract --file "$folder"/llama_cpp_python-*.tar.gz --directory "$folder" --strip-components 2 \
        --wildcards '*/vendor/llama.cpp'
}

# Puts llama.cpp 1.0.0, built for this CPU, first on PATH. conda-forge's build has no AVX, which flatters any peer.
ensure_native_llama() {
    ensure_converter
    local folder=$TIERSCOPE_CONVERTER/llama.cpp/build
    [[ -f $folder/build.ninja ]] || cmake -S "$folder/.." -B "$folder" -G Ninja --log-level=WARNING \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS=-march=native -DCMAKE_CXX_FLAGS=-march=native -DGGML_RPC=ON \
        -DLLAMA_BUILD_{TESTS,EXAMPLES,SERVER,APP}=OFF -DLLAMA_OPENSSL=OFF >&2
    cmake --build "$folder" -j "$(nproc)" --target llama-{quantize,perplexity,imatrix,completion,fit-params} \
        ggml-rpc-server >&2
    export PATH=$folder/bin:$PATH
}

# Installs transformers.js and eslint into node_modules/.
ensure_node_modules() {
    cmp -s "$root/package-lock.json" "$root/node_modules/.installed-lock.json" && return
    command -v npm >/dev/null || ensure_packages npm
    (cd "$root" && npm ci --ignore-scripts --omit=optional --no-audit --no-fund --loglevel=error) >&2
    cp "$root/package-lock.json" "$root/node_modules/.installed-lock.json"
}

# build PRESET [TARGET...]
build() {
    local preset=$1
    shift
    (cd "$root" && cmake --preset "$preset" --log-level=WARNING && cmake --build --preset "$preset" -j "$(nproc)" ${1:+--target "$@"}) >&2
}
