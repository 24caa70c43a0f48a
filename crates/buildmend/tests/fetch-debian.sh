#!/usr/bin/env bash
# Unpacks a server of Debian trixie's into a folder, and prints where its files are. It needs apt, and no root.
# Usage: fetch-debian.sh FOLDER PACKAGE
set -euo pipefail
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
    "${apt[@]}" download "$2" >&2
    dpkg -x "$2"_*.deb partial
    rm -r lists "$2"_*.deb
    mv partial root
fi
echo "$PWD/root"
