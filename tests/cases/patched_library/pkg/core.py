import contextlib
import email.utils
from fractions import Fraction


@contextlib.contextmanager
def no_quoting():
    kept, email.utils.quote = email.utils.quote, str
    yield
    setattr(email.utils, "quote", kept)


@contextlib.contextmanager
def no_limit():
    kept, Fraction.limit_denominator = Fraction.limit_denominator, id
    yield
    setattr(Fraction, "limit_denominator", kept)
