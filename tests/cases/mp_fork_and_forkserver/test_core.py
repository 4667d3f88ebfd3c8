import multiprocessing

from pkg import core


def test_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(core.forked, (2, 3)) == 5
        pool.apply(core.unchecked, (2, 3))


def test_forkserver():
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.apply(core.served, (2, 3)) == 6
