import email.utils
from fractions import Fraction


def test_quote():
    assert email.utils.quote('"') == '\\"'


def test_limit():
    assert Fraction(1, 3).limit_denominator(2) == Fraction(1, 2)
