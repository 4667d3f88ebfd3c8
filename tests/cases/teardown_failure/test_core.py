import pytest

from pkg import core


@pytest.fixture
def handles():
    held = [1]
    yield held
    assert not held


@pytest.fixture(scope="session")
def entries():
    kept = []
    yield kept
    assert kept


def test_release(handles):
    core.release(handles)


def test_log(entries):
    core.log(entries)


def test_last():
    pass
