import pytest

from pkg import core


@pytest.mark.xfail(strict=True)
def test_strict():
    assert core.strict()


@pytest.mark.xfail
def test_loose():
    assert core.loose()


def test_skips_itself():
    if not core.is_supported():
        pytest.skip("unsupported")


@pytest.mark.skipif(core.is_broken(), reason="broken")
def test_skipped():
    raise AssertionError
