import pytest

from pkg.core import is_small, sizes, spare


@pytest.mark.parametrize("size", sizes())
def test_small(size):
    assert is_small(size)


@pytest.mark.parametrize("size", spare())
def test_anything(size):
    assert size >= 0
