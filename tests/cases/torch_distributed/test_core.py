import os

import torch
import torch.distributed as dist
import torch.multiprocessing

from pkg import core


def work(rank):
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29731", GLOO_SOCKET_IFNAME="lo")
    dist.init_process_group("gloo", rank=rank, world_size=2)
    total = torch.tensor(2.0 * rank)
    assert (core.mean(total).item(), total.item()) == (1, 2)
    dist.destroy_process_group()


def test_mean():
    torch.multiprocessing.spawn(work, nprocs=2)
