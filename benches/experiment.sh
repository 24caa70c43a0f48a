#!/usr/bin/env bash
# An experiment against plain Cargo with one shared target folder for each toolchain, from cold build caches.
# Both get the same toolchains, sources and lockfiles, downloaded beforehand.
#
#   benches/experiment.sh [LIST [OLD [NEW]]]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
list=${1:-$here/crates-20.txt} old=${2:-1.95} new=${3:-1.96}
buildmend=${BUILDMEND:-$here/../target/release/buildmend}
[ -n "${BUILDMEND:-}" ] || cargo build --release --manifest-path "$here/../Cargo.toml"
export BUILDMEND_HOME=${BUILDMEND_HOME:-$here/../target/bench-home}
work=$(mktemp -d)
name=bench-$$

clean_up() {
    rm -rf "$work"
    for each in fetch both new; do
        "$buildmend" experiment delete "$name-$each" &>/dev/null || :
    done
}
trap clean_up EXIT

experiment() {
    "$buildmend" experiment run "$name-$1" --from "rust=$old" --to "rust=$new" --projects "$list" --json "${@:2}" >"$work/$1.json"
}

# Unpacks each crate for plain Cargo, with the lockfile that the experiment settled on.
# It compiles nothing, so it has no comparison, and exits 3.
experiment fetch --until fetch || [ $? = 3 ]
for id in $(jq -r '.trials[]?.from' "$work/fetch.json"); do
    "$buildmend" export "$id" --as lock >"$work/lock.json"
    mkdir -p "$work/crates/$id"
    tar -xzf "$BUILDMEND_HOME/sources/$(jq -r .project.sha256 "$work/lock.json")" -C "$work/crates/$id" --strip-components 1
    jq -j '.lockfiles["Cargo.lock"]' "$work/lock.json" >"$work/crates/$id/Cargo.lock"
    cargo fetch --quiet --manifest-path "$work/crates/$id/Cargo.toml"
done
for side in from to; do
    "$buildmend" env "$(jq -r ".trials[0].$side // empty" "$work/fetch.json")" >"$work/$side.env"
done

plain_cargo() {
    for side in from to; do
        for crate in "$work"/crates/*; do
            # shellcheck source=/dev/null
            (source "$work/$side.env" && cd "$crate" && CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$work/$side cargo build --frozen --quiet 2>/dev/null)
        done
    done
}

seconds() {
    "$buildmend" gc --build-caches >/dev/null
    local start=$EPOCHREALTIME
    "$@"
    jq -n "$EPOCHREALTIME - $start"
}

plain=$(seconds plain_cargo)
both=$(seconds experiment both)
only=$(seconds experiment new --regressions-only)
printf '%-34s %6.1f s\n' "plain Cargo, shared target folders" "$plain"
printf '%-34s %6.1f s  %.2f times as fast  %s\n' \
    "experiment run" "$both" "$(jq -n "$plain / $both")" "$(jq -c .counts "$work/both.json")" \
    "experiment run --regressions-only" "$only" "$(jq -n "$plain / $only")" "$(jq -c .counts "$work/new.json")"
