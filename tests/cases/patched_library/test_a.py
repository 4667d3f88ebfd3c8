from pkg import core


def test_no_quoting():
    with core.no_quoting():
        pass


def test_no_limit():
    with core.no_limit():
        pass
