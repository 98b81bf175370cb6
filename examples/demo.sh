#!/bin/sh
# `make demo`: the job is meant to fail, and the demo succeeds if firstfault says why.
cd "$(dirname "$0")" || exit
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
echo '$ firstfault run -- torchrun --nproc-per-node 2 train.py'
OMP_NUM_THREADS=1 firstfault run --dir "$folder/run" -- \
    torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 train.py
firstfault why "$folder/run" | grep -q '^firstfault: numerics.nonfinite on rank 1'
