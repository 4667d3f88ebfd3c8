import inspect

from pkg import core


def test_signature():
    assert inspect.signature(core.train).parameters["epochs"].default == 3


def test_source():
    assert "a * b" in inspect.getsource(core.scale)
