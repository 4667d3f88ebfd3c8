import os
import subprocess
import time

import torch
import torch.distributed as dist


def average(inputs, rank, world_size, fault=None):
    with open("pids", "a") as pids:
        print(os.getpid(), file=pids)
    if rank == 1 and fault == "dead":
        os.kill(os.getpid(), 9)
    if rank == 1 and fault == "raising":
        raise KeyError("lost")
    if rank == 1 and fault == "hung":
        subprocess.Popen(["sleep", "600"])
        time.sleep(600)
    total = torch.tensor(inputs)
    dist.all_reduce(total)
    return {"mean": total / world_size, "own": rank}
