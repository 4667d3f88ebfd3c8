from pkg import core


def test_guarded():
    core.unchecked(2, 3)
    assert core.guarded(2, 3) == core.guarded(3, 2) == 5
