#!/usr/bin/env bash
# Installs what the benchmarks lack, and builds them in the directory that it is given.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${1:?usage: tests/bench/prepare.sh BUILD_DIRECTORY}

examples/install-packages.sh build test bench
for peers in tests/bench/containment tests/bench/peers; do
    [[ $peers/node_modules/.package-lock.json -nt $peers/package-lock.json ]] ||
        npm ci --prefix "$peers" --ignore-scripts --no-audit --no-fund --silent
done
cmake -S . -B "$build" -DBUILD_TESTING=ON --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)"
