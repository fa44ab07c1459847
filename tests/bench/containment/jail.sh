#!/usr/bin/env bash
# The first process of new user, mount, network, PID and IPC namespaces. Replaces all that a
# scenario names with scratch, and runs the trials there without privilege.
set -euo pipefail
stage=$1
shift
if (($$ != 1)); then
    echo "jail.sh is started by main.py" >&2
    exit 2
fi

mount --bind "$stage" /usr/local
for directory in /home /tmp /var/tmp /etc/default; do
    mount -t tmpfs scratch "$directory"
done
for file in hosts passwd group; do
    mount --bind "/usr/local/containment/fixture/$file" "/etc/$file"
done
mount --bind /usr/local/containment/tls/certificate.pem /etc/ssl/certs/ca-certificates.crt
echo PROXY_PASSWORD=CANARY-etc >/etc/default/proxy

# Addresses kept for documentation stand in for public hosts. They lead only to this loopback.
ip link set lo up
ip route add local 203.0.113.0/24 dev lo
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start

# Not exec: this shell must stay, to reap orphans.
unshare --map-user=1000 --map-group=1000 python3 -B /usr/local/containment/trial.py "$@" &
wait $!
