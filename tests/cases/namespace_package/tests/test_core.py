from pkg.maths import core


def test_add():
    core.unchecked(1, 1)
    assert core.add(2, 3) == 5
