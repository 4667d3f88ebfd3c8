import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from pkg import core


@pytest.fixture(scope="session")
def pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        yield executor


def test_starts(pool):
    pool.submit(core.unchecked, 2, 3).result()


def test_add(pool):
    assert pool.submit(core.add, 2, 3).result() == 5
