#!/usr/bin/env bash
# Times `buildmend run` with warm fixes, against bubblewrap alone and against plain Ninja, in the same run.
#
# usage: benches/run.sh BINARY
#
# Needs hyperfine, git, bwrap, CMake, Ninja, g++, and a Debian host. It uses BUILDMEND_HOME if that is set.
set -euo pipefail

binary=$(realpath "${1:?usage: benches/run.sh BINARY}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export BUILDMEND_HOME=${BUILDMEND_HOME:-$scratch/home}
mkdir "$scratch/app"
cd "$scratch/app"

# median HYPERFINE-ARGUMENT...: in milliseconds.
median() {
    hyperfine --shell=none --warmup 3 --style none --export-csv ../times "$@" 2>/dev/null
    awk -F, 'END { printf "%.1f", $(NF - 4) * 1000 }' ../times
}

printf 'cmake_minimum_required(VERSION 3.16)\nproject(app C CXX)\nadd_executable(app main.cpp)\nadd_library(conf conf.c)\n' >CMakeLists.txt
printf '#include <iostream>\n#include <map>\nint main() { std::cout << std::map<int, int>{{1, 2}}[1]; }\n' >main.cpp
echo '#include <dotconf.h>' >conf.c
git init -q
git add .
cmake -B plain -G Ninja >/dev/null
"$binary" run -- sh -c 'cmake -B build -G Ninja && ninja -C build' >/dev/null 2>&1

least=$(median --runs 300 'bwrap --ro-bind / / true')
sealed=$(median --runs 300 'bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp true')
start=$(median --runs 300 "'$binary' run -- true")
plain=$(median --runs 20 --prepare 'touch main.cpp' 'ninja -C plain app')
edit=$(median --runs 20 --prepare 'touch main.cpp' "'$binary' run -- ninja -C build app")

row() {
    awk -v title="$1" -v ours="$2" -v peer="$3" 'BEGIN { printf "%-58s %9.1f %9.1f %7.2f\n", title, ours, peer, ours / peer }'
}
printf '%-58s %9s %9s %7s\n' 'in milliseconds' buildmend peer ratio
row 'run -- true, against bubblewrap with the same namespaces' "$start" "$sealed"
row 'the same, against bubblewrap with only a read-only root' "$start" "$least"
row 'one edited file, against plain Ninja' "$edit" "$plain"
