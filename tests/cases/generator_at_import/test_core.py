from pkg import core


def test_first():
    assert next(core.IDS) == 0


def test_next():
    assert [next(core.IDS), next(core.IDS)] == [2, 4]


def test_squares():
    assert list(core.SQUARES) == [9]
