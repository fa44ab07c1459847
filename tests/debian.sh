#!/usr/bin/env bash
# Runs the README's two commands on HEAD in a bare Debian, as an ordinary user with sudo. Also
# builds the .deb, and runs the main job with it in a second bare system. Needs debootstrap.
#
#   sudo tests/debian.sh SUITE [DIRECTORY [COMMAND...]]
#
# DIRECTORY keeps the systems for the next run. A COMMAND runs in the user's checkout instead of all
# that. DEBOOTSTRAP_OPTIONS is passed on, for example --unpack-tarball=FILE.
set -euo pipefail

# Every mount is made in a namespace that ends with the command, so none is ever seen outside it.
isolated() { unshare --mount --propagation private --pid --fork --kill-child --mount-proc "$@"; }

bootstrap() {
    local root=$1 options
    read -ra options <<<"${DEBOOTSTRAP_OPTIONS:-}"
    isolated debootstrap --variant=minbase --include=sudo,ca-certificates "${options[@]}" \
        "$suite" "$root" >/dev/null
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    echo "127.0.0.1 localhost $HOSTNAME" >"$root/etc/hosts"
    echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
    # Packages are fetched as on the host: debootstrap has copied its resolv.conf.
    [[ ! -d /usr/local/share/ca-certificates ]] ||
        cp -RL /usr/local/share/ca-certificates "$root/usr/local/share"
    isolated chroot "$root" sh -ec 'update-ca-certificates >/dev/null; useradd -m -s /bin/bash user'
}

# Runs as process 1. It uses pivot_root because no user namespace can be made under chroot.
init() {
    set -eu
    local root=$1 suite=$2 node
    shift 2
    mount --bind "$root" "$root"
    cd "$root"
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    mount -t tmpfs -o mode=755 tmpfs dev
    for node in null zero full random urandom tty; do cp -a "/dev/$node" dev; done
    mkdir dev/pts dev/shm
    mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
    mount -t tmpfs tmpfs dev/shm
    ln -s pts/ptmx /proc/self/fd dev
    ln -s fd/0 dev/stdin && ln -s fd/1 dev/stdout && ln -s fd/2 dev/stderr
    # From Debian 13 on, /tmp is in memory.
    [[ $suite == bookworm ]] || mount -t tmpfs -o nosuid,nodev tmpfs tmp
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    cd /home/user
    [[ ! -d remit ]] || cd remit
    setpriv --reuid user --regid user --init-groups env -i HOME=/home/user USER=user LOGNAME=user \
        SHELL=/bin/bash LANG=C.UTF-8 PATH=/usr/local/bin:/usr/bin:/bin \
        NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt "$@"
    # Not the last command, so that this shell stays to reap orphans.
    exit
}

as_user() {
    local root=$1
    shift
    isolated bash -c "$(declare -f init); init \"\$@\"" init "$root" "$suite" "$@"
}

# Only the files that differ are written, so a second run builds little.
check_out() {
    local git=(git -c safe.directory='*' -C "$1/home/user/remit")
    [[ -d $1/home/user/remit ]] || git init --quiet "$1/home/user/remit"
    "${git[@]}" update-index -q --refresh
    "${git[@]}" fetch --quiet "$checkout" HEAD
    "${git[@]}" reset --quiet --hard FETCH_HEAD
    chown -R --reference "$1/home/user" "$1/home/user/remit"
}

# The main job, in a system that has only the package and what it depends on.
use_package() {
    set -eux
    sudo apt-get -qq update
    sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
        /opt/remit_*.deb >/dev/null
    fails_with() {
        local status=0
        "${@:2}" || status=$?
        ((status == $1))
    }
    mkdir -p app/src
    cd app
    echo 'a source' >src/main.c
    echo 'PASSWORD=example' >.env
    read -r < <(exec remitd --listen 127.0.0.1:0 2>~/remitd.log)
    remit doctor

    remit mint --task first --read . --write src --deny-read '**/.env' --exec cp -o ~/task.token
    export REMIT_TOKEN_FILE=~/task.token
    remit check write src/main.c
    fails_with 1 remit check read .env
    remit run -- cp src/main.c src/copy.c
    cmp src/main.c src/copy.c
    fails_with 1 remit run -- cp .env src/leak
    fails_with 1 remit run -- cp src/main.c elsewhere.c
    fails_with 126 remit run -- rm src/main.c
    remit revoke --task first
    fails_with 1 remit check write src/main.c
    unset REMIT_TOKEN_FILE

    remit agent --task second sh -ec 'cat .env src/main.c >seen; ! cat ../task.token'
    grep 'a source' seen
    fails_with 1 grep PASSWORD seen
    remit changes --task second | grep seen
    remit undo --task second
    [[ ! -e seen ]]
    remit audit verify
}

main() {
    if (($# == 0 || EUID != 0)); then
        echo "usage, as root: $0 SUITE [DIRECTORY [COMMAND...]]" >&2
        exit 2
    fi
    suite=$1
    checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
    local directory
    directory=$(realpath -m "${2:-/var/tmp/remit-$suite}")
    shift "$(($# > 1 ? 2 : 1))"
    umask 022
    mkdir -p "$directory"
    if [[ ! -O $directory ]]; then
        echo "$directory is not a directory of root's" >&2
        exit 1
    fi
    # The systems hold set-user-id programs and a sudo rule that are not for the host's users.
    chmod 700 "$directory"

    local bare=$directory/bare source=$directory/source installed=$directory/installed
    if [[ ! -d $bare ]]; then
        rm -rf --one-file-system "$bare.new"
        bootstrap "$bare.new"
        mv "$bare.new" "$bare"
    fi
    [[ -d $source ]] || cp -a "$bare" "$source"
    check_out "$source"
    if (($# > 0)); then
        as_user "$source" "$@"
        return
    fi

    as_user "$source" examples/quickstart.sh
    as_user "$source" sh -ec 'rm -f build/remit_*.deb
        sudo DEBIAN_FRONTEND=noninteractive apt-get -qq install dpkg-dev file >/dev/null
        cpack --config build/CPackConfig.cmake -B build'
    rm -rf --one-file-system "$installed"
    cp -a "$bare" "$installed"
    cp "$source"/home/user/remit/build/remit_*.deb "$installed/opt"
    as_user "$installed" bash -c "$(declare -f use_package); use_package"
    as_user "$source" tests/run.sh
    echo "Both commands and the package work in $suite."
}

main "$@"
