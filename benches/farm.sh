#!/usr/bin/env bash
# Passes stand-in trials through a farm on this machine. The submitter, the workers' protocol, NATS and MinIO are real.
# Nothing is built: each trial stores two copies of one real build's record, each with a log of its own.
#
# usage: benches/farm.sh BINARY STAND_IN MINIO [TRIALS [WORKERS]]
#
# STAND_IN comes from `cargo build --release --example stand_in_worker`. It needs about 35 kB of TMPDIR a trial.
set -euo pipefail

usage='usage: benches/farm.sh BINARY STAND_IN MINIO [TRIALS [WORKERS]]'
binary=$(realpath "${1:?$usage}") stand_in=$(realpath "${2:?$usage}") minio=$(realpath "${3:?$usage}")
trials=${4:-100000} workers=${5:-50}
root=$(realpath "$(dirname "$0")/..")
nats=$("$root/crates/buildmend/tests/fetch-debian.sh" "$root/target/tmp/downloads/nats-server" nats-server)/usr/sbin/nats-server
scratch=$(mktemp -d)
# shellcheck disable=SC2046
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$scratch"' EXIT
cd "$scratch"

unset "${!AWS_@}" "${!NATS_@}"
export AWS_ACCESS_KEY_ID=benchmark AWS_SECRET_ACCESS_KEY=benchmark AWS_ENDPOINT_URL=http://127.0.0.1:19000
farm=nats://127.0.0.1:14222 store=s3://farm
mkdir -p s3/farm
"$nats" -js -a 127.0.0.1 -p 14222 -sd nats 2>nats.log &
nats_pid=$!
HOME=$scratch MINIO_ROOT_USER=benchmark MINIO_ROOT_PASSWORD=benchmark MINIO_UPDATE=off MINIO_BROWSER=off \
    "$minio" server s3 --quiet --address 127.0.0.1:19000 &
minio_pid=$!

cargo new --quiet --vcs none sample
cargo add --quiet --manifest-path sample/Cargo.toml itoa@=1.0.15
"$binary" build sample --json 2>/dev/null | tail -n 1 >record.json
"$binary" log "$(grep -o '"id":"[0-9a-f]*"' record.json | head -n 1 | cut -d'"' -f4)" >sample.log
until curl -sf -o /dev/null "$AWS_ENDPOINT_URL/minio/health/cluster"; do sleep 0.1; done

# megabytes PID FIELD
megabytes() { awk -v field="$2:" '$1 == field { printf "%.0f", $2 / 1024 }' "/proc/$1/status"; }
cpu_seconds() { for pid; do cat "/proc/$pid/stat"; done | awk -v hz="$(getconf CLK_TCK)" '{ t += $14 + $15 } END { printf "%.0f", t / hz }'; }

worker_pids=()
for ((n = 0; n < workers; n++)); do
    BUILDMEND_HOME=workers/$n "$stand_in" "$farm" "$store" "worker-$n" record.json sample.log &
    worker_pids+=($!)
done
seq -f 'crate:stand-in-%.0f@1.0.0' "$trials" >list.txt
start=$EPOCHREALTIME
BUILDMEND_HOME=submitter "$binary" experiment run stand-ins --projects list.txt --base debian:bookworm \
    --from rust=1.95 --to rust=1.96 --farm "$farm" --store "$store" >result.txt 2>progress.txt &
submitter=$! looks=0

printf '%8s %9s %14s %9s\n' seconds finished 'submitter MiB' 'NATS MiB'
while sleep 0.2 && memory=$(megabytes "$submitter" VmRSS 2>/dev/null) && [[ $memory ]]; do
    submitter_cpu=$(cpu_seconds "$submitter") || break
    if ((++looks % 50 == 0)); then
        finished=$(awk '$2 == "of" { count = $1 } END { print count + 0 }' progress.txt)
        printf '%8d %9d %14d %9d\n' $((EPOCHSECONDS - ${start%.*})) "$finished" "$memory" "$(megabytes "$nats_pid" VmRSS)"
    fi
done
wait "$submitter" || { cat progress.txt; exit 1; }
awk -v start="$start" -v end="$EPOCHREALTIME" -v trials="$trials" -v workers="$workers" 'BEGIN {
    printf "%d stand-in trials through %d workers in %.0f s: %.0f a second\n", trials, workers, end - start, trials / (end - start) }'
grep "$trials same-pass" result.txt
echo "processor seconds: submitter $submitter_cpu, workers $(cpu_seconds "${worker_pids[@]}")," \
    "NATS $(cpu_seconds "$nats_pid"), MinIO $(cpu_seconds "$minio_pid")"
echo "peak MiB: NATS $(megabytes "$nats_pid" VmHWM), MinIO $(megabytes "$minio_pid" VmHWM), a worker $(megabytes "${worker_pids[0]}" VmHWM)"
du -sm s3 submitter/store workers
