#!/usr/bin/env bash
# What must hold before a release, beyond the tests:
#   licences  every dependency's licence and source are allowed by deny.toml
#   library   buildmend-explain packages, and the package compiles by itself for a system that is not Linux
# Usage: scripts/check-release.sh [licences] [library]. The default is both.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- licences library

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
cargo build --workspace --locked --quiet
buildmend() { BUILDMEND_HOME=$target/lint-home "$target/debug/buildmend" "$@"; }
buildmend build scripts/tools.toml --no-repair --no-cache >/dev/null
tools=$(unset CMAKE_PREFIX_PATH; eval "$(buildmend env "$(buildmend list --limit 1 | cut -d' ' -f1)" --shell sh 2>/dev/null)"; echo "$CMAKE_PREFIX_PATH")

licences() {
    "$tools/bin/cargo-deny" --locked check --hide-inclusion-graph licenses sources
}

library() {
    cargo package --locked --package buildmend-explain --no-verify --allow-dirty
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    tar -xzf "$target/package/buildmend-explain-$(buildmend --version | cut -d' ' -f2).crate" --strip-components=1 -C "$unpacked"
    # Checking needs no linker, only Windows's standard library, of the very release of the Rust in use.
    CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot=$tools" cargo check --locked --target x86_64-pc-windows-msvc \
        --manifest-path "$unpacked/Cargo.toml" --target-dir "$target/package/checked"
}

for check; do
    case $check in
    licences) licences ;;
    library) library ;;
    *) echo "there is no check named $check: use licences or library" >&2; exit 2 ;;
    esac
done
