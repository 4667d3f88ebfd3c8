import torch


def double(x):
    return x + x


class Net(torch.nn.Module):
    def forward(self, x):
        return -double(x)
