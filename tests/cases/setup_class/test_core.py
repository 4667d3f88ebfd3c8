import unittest

from pkg import core

SHARED = {}


def setUpModule():
    SHARED["label"] = core.label(2, 3)


class Built(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.value = core.build(2, 3)
        core.unchecked(1, 1)

    def test_a_nothing(self):
        pass

    def test_b_value(self):
        self.assertEqual(self.value, 5)


class Later(unittest.TestCase):
    def test_label(self):
        self.assertEqual(SHARED["label"], 6)
