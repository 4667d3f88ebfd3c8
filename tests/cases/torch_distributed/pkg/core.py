import torch.distributed as dist


def mean(tensor):
    dist.all_reduce(tensor)
    return tensor.div(dist.get_world_size())


def spare(tensor):
    return tensor
