#!/usr/bin/env bash
# Installs the Debian packages that are missing for each named purpose: build, test, lint or
# bench.
set -euo pipefail

wanted=()
for purpose in "$@"; do
    case $purpose in
    build)
        wanted+=(gcc libc6-dev make cmake pkg-config libmacaroons-dev libsodium-dev libjansson-dev
            libmicrohttpd-dev libsqlite3-dev libcurl4-openssl-dev libseccomp-dev
            libcjose-dev libssl-dev libgnutls28-dev libpq-dev libhttp-parser-dev)
        ;;
    test)
        wanted+=(check git g++ python3-pytest python3-pymacaroons python3-jsonschema golang-go
            golang-gopkg-macaroon.v2-dev curl openssh-client openssh-server shfmt shellcheck ripgrep
            chromium postgresql openssl python3-prometheus-client gcovr dpkg-dev file man-db systemd iproute2
            nginx)
        # What the everyday tasks run, inside the sandbox and outside.
        wanted+=(acl attr cargo default-jdk-headless junit5 maven libmaven-compiler-plugin-java
            libmaven-jar-plugin-java libmaven-resources-plugin-java patch python3-dotenv python3-venv
            gh rsync sqlite3 unzip xz-utils zip)
        # The Python package is installed with pip, and its middleware runs in these.
        wanted+=(python3-pip python3-flask python3-starlette python3-uvicorn mypy procps)
        # Debian's Node.js conflicts with its makers' own, which does as well.
        command -v npm >/dev/null || wanted+=(nodejs npm)
        ;;
    lint)
        wanted+=(clang clang-format clang-tidy libclang-rt-dev shellcheck shfmt black flake8 mypy
            ninja-build)
        ;;
    bench)
        wanted+=(bubblewrap socat python3-venv)
        ;;
    *)
        echo "usage: $0 [build] [test] [lint] [bench]" >&2
        exit 2
        ;;
    esac
done

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. It needs the likes of: ${wanted[*]}" >&2
    exit 0
fi

missing=()
for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
# One unreachable source must not stop packages that come from another.
"${apt[@]}" update || true
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
