import random

import numpy
import torch

from pkg import core


def test_draws():
    core.skip_one()
    numpy.random.rand()
    torch.rand(1)


def test_second_numbers():
    ours, theirs, generator = random.Random(1), numpy.random.RandomState(1), torch.Generator().manual_seed(1)
    ours.random(), theirs.rand(), torch.rand(1, generator=generator)
    core.spare(1)
    assert core.same(random.random()) == ours.random()
    assert numpy.random.rand() == theirs.rand()
    assert torch.rand(1) == torch.rand(1, generator=generator)
