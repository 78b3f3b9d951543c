# shellcheck shell=bash
# shellcheck source=scripts/runtime.sh
source "$(dirname "${BASH_SOURCE[0]}")/runtime.sh"

# make_archive FILE: builds from conda-forge, and packs both programs with their libraries and the runtime, so that they
# run from any folder.
make_archive() (
    ensure_conda_environment
    build conda tierscope tierscope-cli
    name=$(basename "$1" .tar.gz)
    stage=$root/build/conda/$name
    rm -rf "$stage"
    TIERSCOPE_RUNTIME=$root/build/runtime-linux/whole cmake --install "$root/build/conda" --prefix "$stage" --strip >/dev/null
    mv "$stage/bin" "$stage/libexec"
    for program in tierscope tierscope-cli; do
        install -D "$root/resources/desktop/launcher.sh" "$stage/bin/$program"
    done
    printf '[Paths]\nPrefix=..\nPlugins=lib/qt6/plugins\n' >"$stage/libexec/qt.conf"

    # conda's libraries find each other by relative paths, so they keep their places.
    cd "$CONDA_PREFIX" || exit
    plugins=(lib/qt6/plugins/{platforms/libq{xcb,wayland,offscreen}.so,platforminputcontexts/*.so}
        lib/qt6/plugins/{platformthemes/libqxdgdesktopportal.so,wayland-shell-integration/libxdg-shell.so}
        lib/qt6/plugins/wayland-decoration-client/libbradient.so)
    mapfile -t libraries < <(ldd "$root"/build/conda/bin/tierscope{,-cli} "${plugins[@]}" |
        grep -F "=> $CONDA_PREFIX/" | awk '{print "lib/" $1}' | sort -u)
    # For llama.cpp. The Vulkan loader must be the system's, which knows its drivers.
    libraries+=(lib/libgomp.so.1)
    cp --dereference --parents "${plugins[@]}" "${libraries[@]}" "$stage"
    strip --strip-unneeded "$stage"/lib/lib{stdc++,gcc_s,gomp}.so*
    # shellcheck disable=SC2016 # The loader expands it.
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$stage"/libexec/tierscope*

    # The terms of each package that a file came from, and of those that are compiled in.
    notices=$stage/share/doc/tierscope/libraries
    mapfile -t records < <(printf '"%s"\n' "${libraries[@]}" | grep -rlFf - --include="*.json" conda-meta)
    for record in "${records[@]}" conda-meta/{cli11,libboost-headers,nlohmann_json,utfcpp,xxhash}-[0-9]*.json; do
        folder=$notices/$(basename "$record" .json)
        mkdir -p "$folder"
        jq -r '"\(.name) \(.version)\n\(.license)\nhttps://anaconda.org/conda-forge/\(.name)"' "$record" >"$folder/about.txt"
        texts=$(jq -r .extracted_package_dir "$record")/info/licenses
        [[ ! -d $texts ]] || cp -R "$texts/." "$folder"
    done
    tar --create --gzip --owner 0 --group 0 --file "$1" --directory "$stage/.." "$name"
    echo "$1"
)
