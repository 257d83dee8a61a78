#!/bin/sh
# Prove that a cluster of separate hosts gives one machine's results, even if a link is cut:
#
#     sudo sh scripts/prove_cluster.sh STAYS
#
# STAYS is a folder of stays in the challenge's format. Run it in a clone, after `make install`.
# Each host is a network namespace with its own keys and its own Docker engine, which starts with
# no images. They share a bridge that leads nowhere else.
set -eu
export PATH="$PWD/.venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
scheduler=tls://10.0.0.5:8786

if [ "${1:-}" != --inside ]; then
    [ "$(id -u)" = 0 ] && [ $# = 1 ] && [ -d "$1" ] ||
        { echo "Error: run it as root, on one folder of stays." >&2 && exit 2; }
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    unshare --net --mount --pid --kill-child --mount-proc sh "$0" --inside "$1" "$scratch"
    exit
fi
stays=$2 scratch=$3

on() {
    host=$1 && shift
    nsenter --net="/run/netns/$host" env DOCKER_HOST="unix:///run/$host.sock" \
        WARDPROOF_KEYS="$scratch/$host/keys" WARDPROOF_WORKSPACE="$scratch/$host/workspace" "$@"
}

await() {
    for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.1; done
    echo "Error: waited in vain for: $*" >&2 && exit 1
}

held() { on "$1" docker ps --all --quiet && on "$1" docker volume ls --quiet; }
busy() { found=$(held "$1") && [ -n "$found" ]; }
idle() { found=$(held "$1") && [ -z "$found" ]; }

mount -t tmpfs tmpfs /run # this machine's own engine is now out of sight
ip link add switch up type bridge
echo '{}' >/run/daemon.json
for own in client:2 scheduler:5 one:6 two:7; do
    host=${own%:*}
    ip netns add "$host"
    ip link add "$host" up master switch type veth peer name eth0 netns "$host"
    ip -netns "$host" address add "10.0.0.${own#*:}/24" dev eth0
    for link in lo eth0; do ip -netns "$host" link set $link up; done
    install -d -m 700 "$scratch/$host/keys"
done
for host in client one two; do
    on $host dockerd --config-file /run/daemon.json --host unix:///run/$host.sock --pidfile /run/$host.pid \
        --data-root "$scratch/$host/docker" --exec-root /run/$host --bridge none --iptables=false \
        --ip-forward=false >"$scratch/$host/engine.log" 2>&1 &
    await on $host docker info
done

on client wardproof cluster init
for own in scheduler:scheduler one:worker two:worker; do
    host=${own%:*} role=${own#*:}
    install -D -m 600 -t "$scratch/$host/keys/cluster" "$scratch/client/keys/cluster/ca.pem" \
        "$scratch/client/keys/cluster/$role.pem"
    on "$host" wardproof cluster "$role" $scheduler $([ "$role" = scheduler ] || echo --port 8790) >"$scratch/$host/said" &
    await grep tls:// "$scratch/$host/said"
done

# With the bundled models, that makes one vendor under each contract.
on client wardproof vendor base-image
mkdir "$scratch/server" && cp tests/vendors/*.py "$scratch/server"
printf 'FROM wardproof-base:latest\nCOPY . /\nCMD ["python3", "/server.py", "none", "numbers"]\n' >"$scratch/server/Dockerfile"
on client docker build --quiet --network none --tag server "$scratch/server"
echo '{name: server, version: "1", image: server, contract: http, variables: [HR, Age, ICULOS]}' >"$scratch/server.yaml"

validate() {
    out=$scratch/$1 && shift
    on client wardproof validate --cohort "$stays" --out "$out" --rerun --vendor "$scratch/server.yaml" \
        --vendor reference-sirs --vendor reference-vitals --vendor reference-weibull "$@" >/dev/null
}

validate alone
validate spread --scheduler $scheduler
diff -r "$scratch/alone/results" "$scratch/spread/results"
for host in one two; do on $host docker images | grep wardproof-pinned; done

validate cut --scheduler $scheduler &
await busy two
ip link set two down
wait $!
diff -r "$scratch/alone/results" "$scratch/cut/results"
for host in client one two; do await idle $host; done
echo "Proved: two hosts gave one machine's results, also when one was cut off midway."
