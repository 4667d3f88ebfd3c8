import torch


class Double(torch.autograd.Function):
    @staticmethod  # pragma: no mutate
    def forward(context, x):
        return x.add(x)

    @staticmethod  # pragma: no mutate
    def backward(context, grad):
        return grad + grad
