#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test, or with --quick those labelled "quick".
# --no-harnesses leaves out the real agent harnesses. REMIT_BUILD_DIR names the build directory.
#
#   tests/run.sh [--quick | --no-harnesses] [CMAKE ARGUMENTS]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${REMIT_BUILD_DIR:-build}
selection=()
if [[ ${1:-} == --quick ]]; then
    selection=(--label-regex '^quick$')
    shift
elif [[ ${1:-} == --no-harnesses ]]; then
    selection=(--label-exclude '^harnesses$')
    shift
fi

examples/install-packages.sh build test
[[ tests/node_modules/.package-lock.json -nt tests/package-lock.json ]] ||
    npm ci --prefix tests --ignore-scripts --no-audit --no-fund --silent
((${#selection[@]} > 0)) || tests/harnesses/install.sh

cmake -S . -B "$build" -DBUILD_TESTING=ON "$@" --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)"
# Many suites wait for a clock or a peer, so more of them run than there are cores.
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(($(nproc) * 3 / 2))" \
    "${selection[@]}"
