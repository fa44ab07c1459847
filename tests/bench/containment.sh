#!/usr/bin/env bash
# Installs what is missing, builds, and prints the containment table. Arguments go to
# containment/main.py, and REMIT_BUILD_DIR names the build directory.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${REMIT_BUILD_DIR:-build}
here=tests/bench/containment

install_packages() {
    local package missing=() as_root=()
    command -v npm >/dev/null || missing+=(nodejs npm)
    for package in bubblewrap socat ripgrep iproute2 git curl python3 python3-venv; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get -qq update || true
    "${as_root[@]}" apt-get -qq install -y --no-install-recommends "${missing[@]}"
}

{
    examples/install-packages.sh build
    if command -v dpkg-query >/dev/null; then install_packages; fi
    [[ $here/node_modules/.package-lock.json -nt $here/package-lock.json ]] ||
        npm ci --prefix "$here" --ignore-scripts --no-audit --no-fund --silent
    cmake -S . -B "$build" --log-level=WARNING
    cmake --build "$build" --parallel "$(nproc)"
} >&2
exec /usr/bin/python3 -B "$here/main.py" --build "$build" "$@"
