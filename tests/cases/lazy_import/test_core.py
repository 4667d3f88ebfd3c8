def test_imports():
    import pkg.core

    assert pkg.core


def test_rate():
    from pkg.core import RATE

    assert RATE == 3
