import torch
from halfstep import AdamW


def train(weights, gradients, **options):
    weights = torch.tensor(weights, requires_grad=True)
    optimizer = AdamW([weights], **options)
    for gradient in gradients:
        weights.grad = torch.tensor(gradient)
        optimizer.step()
    return {"weights": weights, "state": optimizer.state[weights]}
