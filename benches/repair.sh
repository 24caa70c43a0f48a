#!/usr/bin/env bash
# How many of a list of projects are repaired on a minimal Debian: they fail, then pass, and their records replay.
# C and C++ are compiled without optimisation, which saves minutes and changes nothing that is missing.
#
#   benches/repair.sh [LIST]
#
# In a list, `links:CRATE` stands for a small program that links the crate: alone, a -sys crate may link nothing.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
list=${1:-$here/sdists.txt}
buildmend=${BUILDMEND:-$here/../target/release/buildmend}
[ -n "${BUILDMEND:-}" ] || cargo build --release --manifest-path "$here/../Cargo.toml"
export BUILDMEND_HOME=${BUILDMEND_HOME:-$here/../target/bench-home}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

program_that_links() {
    local name=${1%@*} version='*' folder
    [[ $1 == *@* ]] && version="=${1#*@}"
    folder=$scratch/links-$name
    mkdir -p "$folder/src"
    printf '[package]\nname = "links"\nversion = "0.1.0"\nedition = "2021"\n\n[dependencies]\n' >"$folder/Cargo.toml"
    printf 'native = { package = "%s", version = "%s" }\n' "$name" "$version" >>"$folder/Cargo.toml"
    printf 'extern crate native;\n\nfn main() {}\n' >"$folder/src/main.rs"
    echo "$folder"
}

result_of() {
    local source=$1 record
    [[ $source == links:* ]] && source=$(program_that_links "${source#links:}")
    record=$("$buildmend" build "$source" --base debian:bookworm --env CFLAGS=-O0 --env CXXFLAGS=-O0 --json | tail -n 1) ||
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
