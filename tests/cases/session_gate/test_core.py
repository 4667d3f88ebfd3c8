from pkg import core


def test_use():
    core.use("file")


def test_spare():
    core.spare(1)
