#!/usr/bin/env bash
# How many of a list of projects are repaired on a minimal Debian: they fail, then pass, and their records replay.
# C and C++ are compiled without optimisation, which saves minutes and changes nothing that is missing.
#
#   benches/repair.sh [LIST]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
list=${1:-$here/sdists.txt}
buildmend=${BUILDMEND:-$here/../target/release/buildmend}
[ -n "${BUILDMEND:-}" ] || cargo build --release --manifest-path "$here/../Cargo.toml"
export BUILDMEND_HOME=${BUILDMEND_HOME:-$here/../target/bench-home}

result_of() {
    local record
    record=$("$buildmend" build "$1" --base debian:bookworm --env CFLAGS=-O0 --env CXXFLAGS=-O0 --json) ||
        { echo "not repaired"; return; }
    grep -q '"outcome":"failed"' <<<"$record" || { echo "needs nothing"; return; }
    if "$buildmend" replay "$(grep -o '"id":"[^"]*' <<<"$record" | head -1 | cut -d'"' -f4)" >&2; then
        echo "repaired"
    else
        echo "does not replay"
    fi
}

results=()
while read -r source _ <&3; do
    [[ -z $source || $source == '#'* ]] && continue
    results+=("$(result_of "$source")")
    printf '%-16s %s\n' "${results[-1]}" "$source"
done 3<"$list"
echo
printf '%s\n' "${results[@]}" | sort | uniq -c
