from pkg.core import Log


def test_log():
    Log().close()
