# A header comment.
import functools

QUERY = """
-- all rows </pre><h3> &amp; &lt;
Survived
select 1
"""
DOUBLE = (
--1
)


@functools.lru_cache
def cached(n):
    return n & 3 < 2

# About größe.
def größe(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = (a +
             2)

    return total, text
    # footer


class Account:
    """Doc."""
    rate = 2

    # A comment above.
    @staticmethod
    def fee(x): return x * 2

    @classmethod
    def make(cls):
        return cls(), 1

    async def get(self, k):
        return k - 1

    def each(self):
        def inner(y):
            return y + 1
        yield inner(self.rate)


if DOUBLE:
    X = 1
def last(v):
    return not v