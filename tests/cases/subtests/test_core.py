import unittest

from pkg.core import add


class Add(unittest.TestCase):
    def test_add(self):
        for b in (3, 0):
            with self.subTest(b=b):
                self.assertEqual(add(2, b), sum((2, b)))
