from pkg import core


def test_fills():
    core.lookup(3)
    core.MODEL.size


def test_lookup():
    assert core.lookup(3) == 9


def test_size():
    assert core.MODEL.size == 12
