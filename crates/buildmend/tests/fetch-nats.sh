#!/usr/bin/env bash
# Unpacks Debian trixie's nats-server into the given folder, and prints the program's path. It needs apt, and no root.
# Elsewhere, set NATS_SERVER to a nats-server of 2.10 or later.
set -euo pipefail
[[ -z ${NATS_SERVER-} ]] || exec echo "$NATS_SERVER"
mkdir -p "$1"
cd "$1"
exec 9>lock
flock 9
if [[ ! -d root ]]; then
    mkdir -p lists/partial
    mirror=${BUILDMEND_DEBIAN_MIRROR:-http://deb.debian.org/debian}
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] $mirror trixie main" >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
        -o "Dir::Cache=$PWD" -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2
    "${apt[@]}" download nats-server >&2
    dpkg -x nats-server_*.deb partial
    rm -r lists nats-server_*.deb
    mv partial root
fi
echo "$PWD/root/usr/sbin/nats-server"
