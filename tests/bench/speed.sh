#!/usr/bin/env bash
# Prints the table of docs/speed.md. Arguments, such as --only PART, go to speed.py. REMIT_BUILD_DIR
# names the build directory.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${REMIT_BUILD_DIR:-build}

tests/bench/prepare.sh "$build" >&2
exec /usr/bin/python3 -B tests/bench/speed.py "$build" "$@"
