#!/usr/bin/env bash
# Installs what the benchmarks lack, and builds them in the directory that it is given.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${1:?usage: tests/bench/prepare.sh BUILD_DIRECTORY}

examples/install-packages.sh build test bench
for folder in tests tests/bench/containment tests/bench/peers; do
    [[ $folder/node_modules/.package-lock.json -nt $folder/package-lock.json ]] ||
        npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --silent
done
cmake -S . -B "$build" -DBUILD_TESTING=ON --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)"
