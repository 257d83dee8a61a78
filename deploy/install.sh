#!/bin/sh
# Install wardproof from an unpacked bundle, with no network:  sh install.sh FOLDER
# Each release gets a folder of its own there, and FOLDER/current moves only once the new one works.
# PYTHON names the interpreter, if it is not on the PATH.
set -eu
umask 022

fail() {
    echo "Error: $*" >&2
    exit 2
}

[ $# = 1 ] && [ "${1#-}" = "$1" ] || fail "Name the folder to install into: sh install.sh /opt/wardproof"
[ "$(uname -s)" = Linux ] || fail "wardproof runs on Linux, and this is $(uname -s)."
folder=$(realpath -m "$1")
bundle=$(dirname "$(realpath "$0")")

[ -f "$bundle/SHA256SUMS" ] ||
    fail "$bundle has no SHA256SUMS. Run the install.sh in the archive that \`make bundle\` writes."
(cd "$bundle" && sha256sum --check --quiet --strict SHA256SUMS >&2) ||
    fail "The files named above differ from $bundle/SHA256SUMS. Copy and unpack the archive again."
for wheel in "$bundle"/wheels/*; do
    cut -c 67- "$bundle/SHA256SUMS" | grep -qxF "wheels/${wheel##*/}" ||
        fail "$wheel is not part of this bundle. Unpack the archive into an empty folder."
done

wanted() { sed -n "s/^$1=//p" "$bundle/target"; }
version=$(wanted version) python_version=$(wanted python_version) cpu=$(wanted cpu) glibc=$(wanted glibc)
elsewhere="run \`make bundle\` on a machine like this one"

[ "$(uname -m)" = "$cpu" ] ||
    fail "This bundle is for $cpu, and this machine is $(uname -m). Instead, $elsewhere."
own_glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || own_glibc="no glibc"
[ "$own_glibc" != "no glibc" ] && printf '%s\n' "$glibc" "${own_glibc#glibc }" | sort -CV ||
    fail "This bundle needs glibc $glibc or later, and this machine has $own_glibc. Use a later Linux."

python=${PYTHON:-$(command -v "python$python_version" || echo python3)}
own_python=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null) || own_python=missing
[ "$own_python" = "$python_version" ] ||
    fail "This bundle needs Python $python_version, and $python is $own_python." \
        "Install it and name it in PYTHON, or $elsewhere."
"$python" -c 'import ensurepip, venv' 2>/dev/null ||
    fail "$python cannot make a venv. On Debian or Ubuntu, install python$python_version-venv."
docker version >/dev/null 2>&1 ||
    fail "This user cannot use Docker. Install and start Docker Engine 20.10 or later, add the user" \
        "to the docker group, and log in again."
mkdir -p "$folder" 2>/dev/null && [ -w "$folder" ] ||
    fail "$folder cannot be written. Have it made for this user, or name another."
[ -L "$folder/current" ] || [ ! -e "$folder/current" ] ||
    fail "$folder/current is in the way. Move it, or name another folder."

name=$version-$(sha256sum <"$bundle/SHA256SUMS" | cut -c 1-8)
release=$folder/$name
if [ ! -f "$release/SHA256SUMS" ]; then # it is copied last, so it marks a whole release
    echo "Installing into $release" >&2
    trap 'rm -rf "$release"' EXIT
    trap 'exit 130' HUP INT TERM
    "$python" -I -m venv --clear "$release" &&
        PIP_CONFIG_FILE=/dev/null "$release/bin/python" -I -m pip --isolated install --quiet --no-index \
            --no-deps --no-cache-dir --disable-pip-version-check "$bundle"/wheels/*.whl ||
        fail "The wheels could not be installed. Mend what is said above, then repeat the command."
    "$release/bin/python" -I -c 'import duckdb, numpy, pyarrow, scipy, typst' ||
        fail "The libraries do not run on this machine. If it is virtual, give it the host's CPU type."
    cp -R "$bundle/deploy" "$bundle/docs" "$bundle/README.md" "$bundle/LICENSE" "$release"
    cp "$bundle/SHA256SUMS" "$release"
    trap - EXIT
fi

docker load --quiet --input "$bundle/base-image.tar.gz" >&2 ||
    fail "Docker could not load the base image. Mend what is said above, then repeat the command."
docker image inspect --format '{{.Id}}' wardproof-base:latest >"$release/base-image.id" ||
    fail "Docker has lost the base image. Repeat the command."
ln -sfn "$name" "$folder/current"
echo "Installed wardproof $version. Put $folder/current/bin on your PATH, and run \`wardproof doctor\`."
