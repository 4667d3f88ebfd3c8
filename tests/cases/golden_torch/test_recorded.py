"""Recorded without the bugs, and checked with them."""

import os

import numpy as np
import pytest
import torch

BUGGY = bool(os.environ.get("BUGGY"))


class Averager:
    def __init__(self, bug):
        self.bug, self.count, self.state = bug, 0, None

    def update(self, model):
        self.count += 1
        live = model.state_dict()
        if self.state is None:
            self.state = live if self.bug == "alias" else {name: each.clone() for name, each in live.items()}
            return
        self.state = {
            name: old + (live[name] - old) / self.count
            if old.is_floating_point() or self.bug == "buffers"
            else live[name].clone()
            for name, old in self.state.items()
        }


@pytest.mark.parametrize("bug", ["none", "alias", "buffers"])
def test_average(golden, bug):
    model, averager = torch.nn.BatchNorm1d(1), Averager(bug if BUGGY else "none")
    for weight in (1, 2, 6):
        model.weight.data.fill_(weight)
        averager.update(model)
    golden(averager.state)


def test_onset(golden):
    share, stride = np.random.default_rng(0).random(), 100
    share = int(int(share * stride) / stride) if BUGGY else int(share * stride) / stride
    signal = np.arange(1000.0)[int(share * stride) :]
    golden({"fragments": np.stack([signal[start : start + stride] for start in range(0, 800, stride)])})
