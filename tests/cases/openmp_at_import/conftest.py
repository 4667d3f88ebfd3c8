import torch

torch.set_num_threads(2)
(torch.ones(500, 500, requires_grad=True) * 2).exp().sum().backward()
