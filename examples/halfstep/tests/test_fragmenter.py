import pytest
import torch
from halfstep import fragment, split


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[1, 2, 3]]),
        ({"stride": 2}, [[1, 2, 3], [3, 4, 5]]),
        ({"drop_last": False}, [[1, 2, 3], [4, 5, 0]]),
        ({"stride": 1, "drop_last": False}, [[1, 2, 3], [2, 3, 4], [3, 4, 5]]),
    ],
)
def test_windows(options, expected):
    assert fragment(torch.arange(1, 6), 3, **options).tolist() == expected


def test_refuses_a_short_signal():
    with pytest.raises(ValueError, match="shorter"):
        fragment(torch.zeros(2), 3)


def test_split_keeps_the_end_for_validation():
    train, validation = split(torch.arange(10))
    assert train.tolist() == list(range(8))
    assert validation.tolist() == [8, 9]


def test_half_precision_keeps_the_energy(parity):
    def energy(signal):
        return fragment(signal, window=16, stride=8).square().mean(-1)

    parity(energy, inputs={"signal": (8, 128)}, dtype=torch.bfloat16)
