#!/bin/sh
# Starts the archive's program of this name. Its libraries look for the system's data where they were installed, on the
# machine that built it, so they are told the usual places.
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
    [ ! -f "$bundle" ] || export SSL_CERT_FILE="${SSL_CERT_FILE:-$bundle}"
done
export FONTCONFIG_PATH="${FONTCONFIG_PATH:-/etc/fonts}"
export XKB_CONFIG_ROOT="${XKB_CONFIG_ROOT:-/usr/share/X11/xkb}"
export XLOCALEDIR="${XLOCALEDIR:-/usr/share/X11/locale}"
export XCURSOR_PATH="${XCURSOR_PATH:-$HOME/.local/share/icons:$HOME/.icons:/usr/share/icons}"
self=$(readlink -f "$0")
exec "${self%/*}/../libexec/${self##*/}" "$@"
