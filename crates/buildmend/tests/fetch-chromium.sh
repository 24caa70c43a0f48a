#!/usr/bin/env bash
# Unpacks Debian's headless Chromium, its driver and the libraries that this machine lacks into the given folder, and
# prints the path of their `usr`. It needs a Debian host, and no root. Elsewhere, have chromium and chromedriver on PATH.
set -euo pipefail
mkdir -p "$1"
cd "$1"
exec 9>lock
flock 9
if [[ ! -d root ]]; then
    mkdir -p lists/partial archives/partial
    mirror=${BUILDMEND_DEBIAN_MIRROR:-http://deb.debian.org/debian}
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    printf 'deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] %s main\n' \
        "$mirror $suite" "$mirror $suite-updates" "${mirror%/}-security $suite-security" >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$PWD/lists"
        -o "Dir::Cache=$PWD" -o Dir::Cache::Archives=archives -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2
    "${apt[@]}" install --download-only --no-install-recommends --reinstall \
        chromium-headless-shell chromium-common fonts-dejavu-core >&2
    # By itself, since it depends on the whole browser.
    (cd archives && "${apt[@]}" download chromium-driver >&2)
    printf '%s\0' archives/*.deb | xargs -0 -P "$(nproc)" -I{} dpkg -x {} partial
    echo '<fontconfig><dir prefix="relative">share/fonts</dir></fontconfig>' >partial/usr/fonts.conf
    rm -r lists archives
    mv partial root
fi
echo "$PWD/root/usr"
