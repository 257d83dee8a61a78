#!/bin/sh
# Prove that a bundle installs and validates a vendor with no network:
#
#     sudo sh scripts/prove_air_gap.sh dist/wardproof-*.tar
#
# Root only builds the test bed: namespaces with nothing but loopback, and in them a second Docker
# engine that starts with no images. An ordinary user in the docker group then does the rest.
# PYTHON names an interpreter that any user can read.
set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
user=61000

bed() {
    [ "$(id -u)" = 0 ] && [ $# = 1 ] && [ -f "$1" ] ||
        { echo "Error: run it as root, on the one archive that \`make bundle\` wrote." >&2 && exit 2; }
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    chmod 755 "$scratch"
    install -d -o $user -g $user "$scratch/home"
    install -m 644 "$1" "$1.sha256" "$scratch/home"
    install -m 644 "$0" "$scratch/proof.sh"
    unshare --net --mount --pid --kill-child --mount-proc sh "$scratch/proof.sh" --engine "$scratch"
}

engine() {
    mount -t tmpfs -o mode=755 tmpfs /run # this machine's own engine is now out of sight
    ip link set lo up
    echo '{}' >"$1/daemon.json"
    dockerd --config-file "$1/daemon.json" --data-root "$1/docker" --bridge none --iptables=false \
        --ip-forward=false >"$1/engine.log" 2>&1 &
    # shellcheck disable=SC2064
    trap "kill $! && wait $!" EXIT
    timeout 60 sh -c 'until docker --host unix:///run/docker.sock info; do sleep 1; done' >/dev/null 2>&1 ||
        { cat "$1/engine.log" && exit 1; }
    cd "$1/home"
    setpriv --reuid $user --regid $user --groups "$(stat -c %g /run/docker.sock)" --no-new-privs \
        env -i HOME="$PWD" PYTHON="${PYTHON:-}" sh "$1/proof.sh" --hospital
}

hospital() {
    set -x
    id
    [ "$(ip -brief link | cut -d ' ' -f 1)" = lo ]
    images=$(docker images --quiet) # alone on its line, so that a failure ends the proof
    [ -z "$images" ]

    sha256sum --check wardproof-*.tar.sha256
    tar -xf wardproof-*.tar
    sh wardproof-*/install.sh "$HOME/installed"
    PATH=$HOME/installed/current/bin:$PATH
    python -m pip check
    wardproof doctor
    for task in sepsis nodules agent; do
        wardproof demo --task $task --out "out/$task"
        wardproof verify "out/$task"
    done

    # A vendor's archive, made as the vendor kit says, of an image that the engine no longer has.
    cp -R installed/current/deploy/vendor-kit vendor
    docker build --quiet --network none --tag example/sepsis:1.0 vendor
    docker save example/sepsis:1.0 | gzip >vendor/example.tar.gz
    docker rmi example/sepsis:1.0
    sed -i 's/^image:.*/archive: example.tar.gz/' vendor/vendor.yaml
    cohort=$(python -c 'import json; print(json.load(open("out/sepsis/metrics.json"))["cohort"]["name"])')
    wardproof validate --cohort "$cohort" --labels simulated-consensus --vendor vendor/vendor.yaml --out out/example
    wardproof verify out/example
    python - <<'PYTHON'
import json

vendor = json.load(open("out/example/metrics.json"))["vendors"]["example"]
assert (vendor["status"], vendor["unscored_stays"]) == ("complete", 0), vendor["status"]
PYTHON
    left=$(docker ps --all --quiet && docker volume ls --quiet)
    [ -z "$left" ]
    set +x
    echo "Proved: with only loopback, uid $(id -u) installed the bundle and validated a vendor."
}

case ${1:-} in
--engine) engine "$2" ;;
--hospital) hospital ;;
*) bed "$@" ;;
esac
