#!/usr/bin/env bash
# Times what buildmend adds to a build, against the plain build in the same run.
#
# usage: benches/overhead.sh BINARY
#
# Needs hyperfine, Cargo, uv, and a Debian bookworm host. It uses BUILDMEND_HOME if that is set.
set -euo pipefail

binary=$(realpath "${1:?usage: benches/overhead.sh BINARY}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BUILDMEND_HOME=${BUILDMEND_HOME:-$scratch/home} CARGO_INCREMENTAL=0
cd "$scratch"

# compare TITLE RUNS PREPARE OURS PLAIN
compare() {
    hyperfine --warmup 1 --runs "$2" --style none --export-csv times --prepare "$3" -n ours "$4" -n plain "$5" 2>/dev/null
    awk -F, -v title="$1" '{ median[$1] = $4 } END {
        printf "%-34s %9.3f %9.3f %+9.3f %7.2f\n", title, median["ours"], median["plain"],
            median["ours"] - median["plain"], median["ours"] / median["plain"] }' times
}

# repaired SOURCE [OPTION...]: builds it, and prints the record's id.
repaired() {
    "$binary" build "$@" --json 2>/dev/null | grep -o '"id":"[0-9a-f]*"' | head -n 1 | cut -d'"' -f4
}

printf '%-34s %9s %9s %9s %7s\n' '' 'buildmend' 'plain' 'added s' ratio

cargo new --quiet --vcs none bare
compare 'build: a crate with no dependency' 15 'rm -rf bare/target' "'$binary' build bare" 'cd bare && cargo build'
compare 'the same, under Landlock' 15 'rm -rf bare/target' "BUILDMEND_SANDBOX=landlock '$binary' build bare" 'cd bare && cargo build'

cargo new --quiet --vcs none sound
printf 'alsa-sys = "=0.3.1"\nregex = "1"\n' >>sound/Cargo.toml
id=$(repaired sound --base debian:bookworm)
"$binary" env "$id" --shell bash >sound.env
compare 'replay: Cargo, Debian packages' 5 'rm -rf sound/target' "'$binary' replay $id" '. ./sound.env; cd sound && cargo build'

mkdir many
printf 'cmake_minimum_required(VERSION 3.24)\nproject(many CXX)\nfind_package(fmt 11 REQUIRED)\n' >many/CMakeLists.txt
for n in {1..2}; do
    printf '#include <fmt/format.h>\nint main() { fmt::print("{}", fmt::format("{:>8}", %d.5)); }\n' "$n" >"many/$n.cpp"
    printf 'add_executable(p%d %d.cpp)\ntarget_link_libraries(p%d fmt::fmt-header-only)\n' "$n" "$n" "$n" >>many/CMakeLists.txt
done
id=$(repaired many --base debian:bookworm)
"$binary" env "$id" --shell bash >many.env
plain='. ./many.env; cmake -S many -B plain -G Ninja && cmake --build plain'
compare 'replay: CMake, cold compile cache' 3 "rm -rf plain '$BUILDMEND_HOME/compiled'" "'$binary' replay $id" "$plain"
compare 'replay: CMake, warm compile cache' 3 'rm -rf plain' "'$binary' replay $id" "$plain"

# uv is told to copy, as buildmend does.
wheels='numpy pandas scipy matplotlib requests'
compare 'pip install: five ready wheels' 7 'rm -rf venv; uv venv venv' "'$binary' pip install --python venv $wheels" \
    "uv pip install --link-mode copy --python venv $wheels"

mkdir locked
printf '[project]\nname = "locked"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["%s"]\n' "${wheels// /\", \"}" >locked/pyproject.toml
uv lock --quiet --project locked
compare 'uv sync: five ready wheels' 15 'rm -rf locked/.venv' "'$binary' uv sync --project locked" 'uv sync --project locked'

# No table knows the first header, so it is looked up in Debian's index. The second is in the table.
mkdir unknown
printf 'all:\n\techo "#include <dotconf.h>" | cc -E -\n' >unknown/Makefile
repaired unknown --base debian:bookworm >/dev/null
for name in dotconf zlib; do echo "a.c:1:10: fatal error: $name.h: No such file or directory" >"$name.log"; done
compare 'explain: with and without look-up' 30 : "'$binary' explain --for apt dotconf.log" "'$binary' explain --for apt zlib.log"
