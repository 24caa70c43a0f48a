#!/usr/bin/env bash
# Times `experiment show` and resuming with 100,000 trials in the store. The trials are stand-ins: copies of two real
# ones, of which every tenth is a regression, under 500 roots.
#
#   benches/large-store.sh target/release/buildmend
set -euo pipefail
buildmend=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export BUILDMEND_HOME=$work/home

mkdir passes breaks
echo 'all:' >passes/Makefile
echo 'a: a.c' >breaks/Makefile
echo 'int main() { return X; }' >breaks/a.c
{ echo passes && echo breaks && seq -f 'absent-%06.0f' 99998; } >projects.txt
run=("$buildmend" experiment run large --from host+cflags=-DX=0 --to host --projects projects.txt --no-cache --no-repair)
"${run[@]}" >/dev/null || [ $? = 1 ]
python3 - <<'PYTHON'
import sqlite3
with sqlite3.connect("home/store/store.db") as store:
    store.execute("""
        UPDATE trials SET (verdict, root, signature, trial) = (
            SELECT verdict, root || (trials.position % 5000), signature, json_set(trial, '$.source', trials.source)
            FROM trials AS real WHERE real.experiment = 1 AND real.position = (trials.position % 10 = 0)
        ) WHERE position > 1""")
PYTHON
hyperfine --runs 3 --ignore-failure --command-name show "'$buildmend' experiment show large" \
    --command-name 'show --json' "'$buildmend' experiment show large --json" \
    --command-name 'resume --json' "${run[*]@Q} --json"
