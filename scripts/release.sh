#!/usr/bin/env bash
# Makes the wheel, and the archive that is laid out to be unpacked over ~/.local or /usr/local. Both run on glibc 2.28 and later.
# Usage: scripts/release.sh [FOLDER [PROGRAM]]. They go in FOLDER (default: dist). With PROGRAM, only an archive of that is made.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-dist}
program=${2:-}
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
if [ -z "$program" ]; then
    tools=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}/release-tools")
    [ -x "$tools/bin/maturin" ] || { python3 -m venv "$tools" && "$tools/bin/pip" install --quiet 'maturin[zig]>=1.9,<2'; }
    # zig links against the symbols of that older C library, whichever this machine has.
    PATH=$tools/bin:$PATH maturin build --release --locked --manifest-path "$root/crates/buildmend/Cargo.toml" \
        --zig --compatibility manylinux_2_28 --out "$staging/wheel" >&2
    python3 -m zipfile --extract "$staging"/wheel/*.whl "$staging/unzipped"
    program=$(echo "$staging"/unzipped/*.data/scripts/buildmend)
    install -D -m 644 -t "$out" "$staging"/wheel/*.whl
fi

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
