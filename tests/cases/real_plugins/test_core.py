from pkg import core


def test_add(worker_id):
    assert core.add(2, 3) == 5


def test_ends():
    left = 3
    while left > 0:
        left = core.advance(left, 1)


def test_unchecked(no_cover):
    core.unchecked(1, 1)
