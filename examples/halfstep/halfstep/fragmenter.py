"""Cuts long signals into training examples."""

import torch


def fragment(signal, window, stride=None, drop_last=True):
    """Windows over the last dimension. A short last one is dropped, or padded with zeros."""
    stride = stride or window
    length = signal.shape[-1]
    if length < window:
        raise ValueError(f"a signal of {length} samples is shorter than the window")
    rest = (length - window) % stride
    if rest and not drop_last:
        signal = torch.nn.functional.pad(signal, (0, stride - rest))
    return signal.unfold(-1, window, stride)


def split(fragments, validation=0.2):
    """The last share of the fragments is kept for validation."""
    cut = len(fragments) - int(len(fragments) * validation)
    return fragments[:cut], fragments[cut:]
