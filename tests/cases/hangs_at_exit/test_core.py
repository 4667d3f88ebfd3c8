from pkg import core


def test_work():
    core.work()
