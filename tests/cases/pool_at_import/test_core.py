from pkg import core


def test_add():
    assert core.POOL.submit(core.add, 2, 3).result() == 5


def test_unchecked():
    core.POOL.submit(core.unchecked, 2, 3).result()
