from pkg import core


def test_load():
    core.load()


def test_read():
    core.read(__file__)


def test_unchecked():
    core.unchecked(1, 1)
