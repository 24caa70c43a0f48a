#!/usr/bin/env bash
# Unpacks Debian's headless Chromium, its driver and the libraries that this machine lacks into the given folder, and
# prints the path of their `usr`. It needs apt, and no root.
set -euo pipefail
mkdir -p "$1"
cd "$1"
exec 9>lock
flock 9
if [[ ! -d root ]]; then
    mkdir -p lists/partial archives/partial
    options=(-qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "Dir::Cache::Archives=$PWD/archives"
        -o Debug::NoLocking=1 -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update >&2
    apt-get "${options[@]}" install --download-only --no-install-recommends --reinstall \
        chromium-headless-shell chromium-common fonts-dejavu-core >&2
    # By itself, since it depends on the whole browser.
    (cd archives && apt-get "${options[@]}" download chromium-driver >&2)
    printf '%s\0' archives/*.deb | xargs -0 -P "$(nproc)" -I{} dpkg -x {} partial
    echo '<fontconfig><dir prefix="relative">share/fonts</dir></fontconfig>' >partial/usr/fonts.conf
    rm -r lists archives
    mv partial root
fi
echo "$PWD/root/usr"
