from ..core import add


def test_add():
    assert add(2, 3) == 5
