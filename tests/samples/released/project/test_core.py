import numpy

from pkg import core


def test_ramp(golden):
    golden({"short": core.ramp(3), "long": numpy.array(core.ramp(300))})


def test_clip():
    assert core.clip(1) == 1
