#!/usr/bin/env bash
# Builds the fuzz targets with clang, ASan and UBSan, and runs them one after another.
#   run.sh                       each for a fixed number of inputs, from a fixed seed
#   run.sh SECONDS [TARGET...]   each, or those named, for that long, keeping what they find
# REMIT_BUILD_DIR names the build directory.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
build=${REMIT_BUILD_DIR:-build-fuzz}
seconds=${1:-}
if [[ ! $seconds =~ ^([1-9][0-9]*)?$ ]]; then
    echo "usage: $0 [SECONDS [TARGET...]]" >&2
    exit 2
fi
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls tests/fuzz/seeds)

cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DREMIT_FUZZ=ON -DREMIT_SANITIZE=address,undefined \
    -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g' --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)" --target fuzzers

# Targets write only here, and one that fails cannot tidy up after itself.
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

for name in "${targets[@]}"; do
    program=$build/tests/fuzz/fuzz_$name
    if [[ -n $seconds ]]; then
        corpus=$program.corpus
        limits=(-max_total_time="$seconds" -timeout=60)
    else
        # What is compared holds the scratch directory's name, which differs from run to run.
        corpus=$TMPDIR/$name
        limits=(-seed=1 -runs=5000 -use_cmp=0 -use_memmem=0 -reload=0)
    fi
    mkdir -p "$corpus"
    if ! "$program" "${limits[@]}" -max_len=4096 -dict=tests/fuzz/words.dict \
        -artifact_prefix="$program." "$corpus" "tests/fuzz/seeds/$name" >"$program.log" 2>&1; then
        tail -n 60 "$program.log" >&2
        echo "$name failed. To repeat it, give $program the input that is named above." >&2
        exit 1
    fi
    printf '%-8s %s\n' "$name" "$(grep DONE "$program.log")"
done
