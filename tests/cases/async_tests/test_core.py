import unittest

from pkg import core


async def test_add():
    await core.unchecked(1, 1)
    assert await core.add(2, 3) == 5


class Stream(unittest.IsolatedAsyncioTestCase):
    async def test_stream(self):
        self.assertEqual([item async for item in core.stream([1])], [-1])
