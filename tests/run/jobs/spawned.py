"""Two ranks under torch.multiprocessing, which sets no RANK. Rank 1 fails as it is told to."""

import os
import signal
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(index, fault):
    dist.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=index, world_size=2)
    dist.barrier()
    if index == 1 and fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if index == 1:
        raise KeyError("no such column")
    dist.all_reduce(torch.ones(1))


if __name__ == "__main__":
    mp.start_processes(work, (sys.argv[2],), nprocs=2, start_method=sys.argv[1])
