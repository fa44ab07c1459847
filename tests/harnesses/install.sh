#!/usr/bin/env bash
# Installs the pinned agent harnesses into REMIT_HARNESSES, where an ordinary user can read them.
# Nothing of theirs is run here, not even an install script: the tests run them without a network.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
target=${REMIT_HARNESSES:-/var/tmp/remit-harnesses-$EUID}

umask 022
mkdir -p "$target"
if [[ ! -O $target || -L $target ]]; then
    echo "$target is not a directory of yours; name another in REMIT_HARNESSES" >&2
    exit 1
fi
cd "$target"
exec 9>install.lock
flock 9
cmp -s "$here/package-lock.json" installed.json && exit 0

rm -f installed.json
cp "$here/package.json" "$here/package-lock.json" .
npm ci --ignore-scripts --no-audit --no-fund --silent

# What their install scripts do: put the native program in place of a stub.
platform=linux-$(node -p process.arch)
ln -f "node_modules/@anthropic-ai/claude-code-$platform/claude" \
    node_modules/@anthropic-ai/claude-code/bin/claude.exe
ln -f "node_modules/opencode-${platform/x64/x64-baseline}/bin/opencode" \
    node_modules/opencode-ai/bin/opencode.exe
cp package-lock.json installed.json
