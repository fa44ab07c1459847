#!/usr/bin/env bash
# Builds Remit, and walks through its main job in a scratch directory that is removed afterwards.
set -euo pipefail

examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=${REMIT_BUILD_DIR:-$examples/../build}

say() { printf '\n== %s\n' "$*"; }

# Shows a command, runs it, and stops unless it ends with the expected status.
expect() {
    local wanted=$1 status=0 word
    shift
    printf '$'
    for word in "$@"; do
        if [[ $word == *[^[:alnum:]_./:-]* ]]; then printf " '%s'" "$word"; else printf ' %s' "$word"; fi
    done
    echo
    "$@" 2>&1 || status=$?
    if ((status != wanted)); then
        echo "quickstart: that ended with status $status, not $wanted" >&2
        exit 1
    fi
}
ok() { expect 0 "$@"; }
denied() { expect 1 "$@"; }

say "Build"
"$examples/install-packages.sh" build
[[ -f $build/Makefile || -f $build/build.ninja ]] ||
    cmake -S "$examples/.." -B "$build" -DBUILD_TESTING=OFF >/dev/null
cmake --build "$build" --parallel "$(nproc)" >/dev/null
build=$(cd "$build" && pwd)

scratch=$(mktemp -d)
service=
finish() {
    [[ -z $service ]] || { kill "$service" && wait "$service"; } || true
    rm -rf "$scratch"
}
trap finish EXIT
unset REMIT_URL REMIT_KEY_FILE REMIT_TOKEN REMIT_TOKEN_FILE
export PATH=$build/bin:$build/examples:$PATH REMIT_HOME=$scratch/home DEPLOY_LOG=$scratch/releases.log

mkdir -p "$scratch"/app/{src,dist}
cd "$scratch/app"
echo 'int main(void) { return 0; }' >src/main.c
echo 'DATABASE_PASSWORD=example' >.env
echo 'a build' >dist/app.tar

say "Start the service; its first start needs no configuration"
mkfifo "$scratch/ready"
remitd --listen 127.0.0.1:0 >"$scratch/ready" 2> >(grep -Ev '"event":"(request|stopping)"' >&2) &
service=$!
read -r listening <"$scratch/ready"
echo "$listening"

say "Harness: mint a token for one task"
ok remit mint --user alice --task fix-1234 --agent coder --ttl 30m --read . --write src \
    --deny-read '**/.env' --exec make --net api.example.com -o ../coder.token

say "Tools: verify it locally, before each action"
export REMIT_TOKEN_FILE=$scratch/coder.token
ok file-tool list .
ok file-tool write src/notes.txt <<<'fixed the bug'
ok file-tool read src/notes.txt
denied file-tool read .env
denied file-tool write Makefile </dev/null
ok remit check exec -- make test
denied remit check net https://elsewhere.example.org/upload

say "Any program: run it in the token's sandbox"
if remit doctor >"$scratch/doctor" 2>&1; then
    printf 'notes:\n\tcat src/notes.txt\nleak:\n\tcat .env\n' >Makefile
    ok remit run -- make notes
    expect 2 remit run -- make leak
    expect 126 remit run -c 'make notes && rm -r src'
else
    echo "Skipped, because this host cannot make the sandbox:"
    cat "$scratch/doctor"
fi

say "Any holder: narrow it offline for a sub-agent"
ok remit attenuate --agent reviewer --ttl 5m --read src -o ../reviewer.token
export REMIT_TOKEN_FILE=$scratch/reviewer.token
ok file-tool read src/main.c
denied file-tool write src/main.c </dev/null
denied remit attenuate --write src
ok remit inspect

say "A tool with an operation of its own, and constraints on its arguments"
cp "$examples/deploy-scope.json" .
ok remit mint --user alice --task release-7 --scope deploy-scope.json -o ../deploy.token
export REMIT_TOKEN_FILE=$scratch/deploy.token
ok deploy-tool release staging 2 "$PWD/dist/app.tar"
denied deploy-tool release production 2 "$PWD/dist/app.tar"

say "The same from a harness written in C"
ok harness bob fix-5678 . file-tool read dist/app.tar

say "Admin: see every delegation"
ok remit grants

say "Admin: who could write to src, and who did?"
ok remit grants --could write src --since 1h
ok remit audit --action write --path src --since 1h

say "Admin: take one delegation back; its parent lives on"
ok remit revoke --token-file ../reviewer.token
denied remit check --token-file ../reviewer.token read src/main.c
ok remit check --token-file ../coder.token read src/main.c
[[ $(remit grants --task fix-1234 --json) =~ \"id\":\"([0-9a-f]+) ]]
ok remit grants "${BASH_REMATCH[1]}"
ok remit audit verify

say "Done. The programs are in $build/bin; README.md says how to install them."
