#!/usr/bin/env bash
# Times `buildmend explain` against ripgrep on the same logs, and takes its peak memory.
#
# usage: benches/explain.sh BINARY [FOLDER]
#
# The logs are made by joining every *.log under FOLDER (default: the tests' logs) until they are large enough.
# Needs rg, hyperfine, GNU time, and 1.3 GB in TMPDIR.
set -euo pipefail

binary=${1:?usage: benches/explain.sh BINARY [FOLDER]}
folder=${2:-$(dirname "$0")/../crates/explain/tests}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

find "$folder" -name '*.log' -print0 | sort -z | xargs -0 --no-run-if-empty cat >"$scratch/100MB"
[ -s "$scratch/100MB" ] || { echo "no *.log under $folder" >&2; exit 2; }
while [ "$(wc -c <"$scratch/100MB")" -lt 100000000 ]; do
    cat "$scratch/100MB" "$scratch/100MB" >"$scratch/doubled"
    mv "$scratch/doubled" "$scratch/100MB"
done
truncate --size 100000000 "$scratch/100MB"
head -c 1000000 "$scratch/100MB" >"$scratch/1MB"
tr '\r\n' '  ' <"$scratch/100MB" >"$scratch/100MB-one-line"
for _ in {1..10}; do cat "$scratch/100MB"; done >"$scratch/1GB"

printf '%-16s %10s %8s %7s %9s\n' log 'explain ms' 'rg ms' ratio 'peak MiB'
for name in 1MB 100MB 100MB-one-line 1GB; do
    log=$scratch/$name
    hyperfine --shell none --warmup 1 --runs 7 --style none --export-csv "$scratch/times" \
        --command-name explain "'$binary' explain --json '$log'" \
        --command-name rg "rg -c 'error|FAILED|not found' '$log'" 2>/dev/null
    env time --format %M --output "$scratch/peak" "$binary" explain --json "$log" >/dev/null
    awk -F, -v name="$name" -v peak="$(cat "$scratch/peak")" '
        { median[$1] = $4 * 1000 }
        END { printf "%-16s %10.0f %8.0f %7.1f %9.0f\n", name, median["explain"], median["rg"], median["explain"] / median["rg"], peak / 1024 }
    ' "$scratch/times"
done
