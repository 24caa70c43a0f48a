#!/bin/sh
# Runs a command with an sccache server beside it, and leaves the server's figures in /tmp.
sccache=$1
shift
rm -rf /tmp/.compilers /tmp/.sccache.json
if ! "$sccache" --start-server >/dev/null 2>&1; then
    echo "[buildmend] the compile cache did not start; the build goes on without it"
    exec "$@"
fi
mkdir /tmp/.compilers
for name in cc c++ gcc g++ clang clang++ "$(uname -m)-linux-gnu-gcc" "$(uname -m)-linux-gnu-g++"; do
    command -v "$name" >/dev/null && ln -s "${0%/*}/cached" "/tmp/.compilers/$name"
done
# torch calls nvcc by its full path, unless it is given this.
nvcc=$(command -v "${CUDA_HOME:-${CUDA_PATH:-/none}}/bin/nvcc")
[ -z "$nvcc" ] || export PYTORCH_NVCC="${PYTORCH_NVCC:-${0%/*}/cached $nvcc}"
# What this script looks for is no need of the build's. These two paths tell the trace so.
[ -e /buildmend/command-starts ]
BUILDMEND_SCCACHE=$sccache PATH=/tmp/.compilers:$PATH "$@"
status=$?
[ -e /buildmend/command-ends ]
"$sccache" --show-stats --stats-format=json >/tmp/.sccache.json 2>/dev/null
"$sccache" --stop-server >/dev/null 2>&1
exit $status
