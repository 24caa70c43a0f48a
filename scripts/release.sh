#!/usr/bin/env bash
# Makes the release archive, laid out to be unpacked over ~/.local or /usr/local.
# Usage: scripts/release.sh [FOLDER [PROGRAM]]. It goes in FOLDER (default: dist). With no PROGRAM, one is built.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-dist}
program=${2:-}
if [ -z "$program" ]; then
    target=${CARGO_TARGET_DIR:-$root/target}
    cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target" --bin buildmend
    program=$target/release/buildmend
fi

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
install -D -m 755 "$program" "$staging/tree/bin/buildmend"
buildmend=$staging/tree/bin/buildmend
share=$staging/tree/share

mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/buildmend}
"$buildmend" completions bash >"$share/bash-completion/completions/buildmend"
"$buildmend" completions zsh >"$share/zsh/site-functions/_buildmend"
"$buildmend" completions fish >"$share/fish/vendor_completions.d/buildmend.fish"
"$buildmend" man --out "$share/man/man1" >/dev/null
cp -R "$root"/{README.md,CHANGELOG.md,LICENSE-APACHE,LICENSE-MIT,docs} "$share/doc/buildmend"

name=$("$buildmend" --version | tr ' ' -)-$(uname -m)-linux
mv "$staging/tree" "$staging/$name"
mkdir -p "$out"
# The same files give the same bytes.
epoch=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct 2>/dev/null || date +%s)}
tar -c -C "$staging" --sort=name --mtime="@$epoch" --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" |
    gzip -n >"$out/$name.tar.gz"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
