#!/bin/sh
# Shows conda-forge's CUDA in the prefix $1 at $1/cuda, laid out as by NVIDIA's installer. $2 is its target.
set -eu
cd "$1"
mkdir -p cuda/bin "targets/$2/include" "targets/$2/lib"
link() { [ ! -e "$1" ] || [ -e "$3/${1##*/}" ] || ln -sf "$2$1" "$3/"; }
for file in bin/nv* bin/cu* bin/crt bin/ptxas bin/fatbinary bin/bin2c bin/tileiras bin/__nvcc*; do
    case $file in bin/curl*) ;; *) link "$file" ../../ cuda/bin ;; esac
done
for file in include/nccl* include/cudnn* include/cutlass include/cute include/cutensor* include/cusparseLt*; do
    link "$file" ../../../ "targets/$2/include"
done
for file in lib/libnccl* lib/libcudnn* lib/libcutensor* lib/libcusparseLt*; do link "$file" ../../../ "targets/$2/lib"; done
link targets ../ cuda
link nvvm ../ cuda
ln -sfn "targets/$2/include" cuda/include
ln -sfn "targets/$2/lib" cuda/lib64
ln -sfn "targets/$2/lib" cuda/lib
