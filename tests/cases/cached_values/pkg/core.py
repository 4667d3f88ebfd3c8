import functools

_TABLE = {}


def compute(n):
    return n * n


def lookup(n):
    if n not in _TABLE:
        _TABLE[n] = compute(n)
    return _TABLE[n]


class Model:
    width, depth = 3, 4

    @functools.cached_property
    def size(self):
        return self.width * self.depth


MODEL = Model()
