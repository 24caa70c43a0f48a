#!/usr/bin/env bash
# What must hold before a release, beyond the tests:
#   licences  every dependency's licence and source are allowed by deny.toml
#   library   buildmend-explain packages, and the package compiles by itself for a system that is not Linux
#   program   so does the program, with the verbs that need no sandbox
# Usage: scripts/check-release.sh [licences] [library] [program]. The default is all.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- licences library program

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
cargo build --workspace --locked --quiet
buildmend() { BUILDMEND_HOME=$target/lint-home "$target/debug/buildmend" "$@"; }
buildmend build scripts/tools.toml --no-repair --no-cache >/dev/null
tools=$(unset CMAKE_PREFIX_PATH; eval "$(buildmend env "$(buildmend list --limit 1 | cut -d' ' -f1)" --shell sh 2>/dev/null)"; echo "$CMAKE_PREFIX_PATH")

# Checking needs no linker, only Windows's standard library, of the very release of the Rust in use.
windows=x86_64-pc-windows-msvc
check_for_windows() {
    cargo check --locked --target $windows --target-dir "$target/package/checked" \
        --config "target.$windows.rustflags=['--sysroot=$tools', '-Dwarnings']" "$@"
}

licences() {
    "$tools/bin/cargo-deny" --locked check --hide-inclusion-graph licenses sources
}

library() {
    cargo package --locked --package buildmend-explain --no-verify --allow-dirty
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    tar -xzf "$target/package/buildmend-explain-$(buildmend --version | cut -d' ' -f2).crate" --strip-components=1 -C "$unpacked"
    check_for_windows --manifest-path "$unpacked/Cargo.toml"
}

program() {
    # zstd's C would need a compiler for Windows, and a check never links it.
    check_for_windows --package buildmend --config "target.$windows.zstd.rustc-link-lib=['zstd']"
}

for check; do
    case $check in
    licences | library | program) "$check" ;;
    *) echo "there is no check named $check: use licences, library or program" >&2; exit 2 ;;
    esac
done
