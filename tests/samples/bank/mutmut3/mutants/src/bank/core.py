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
from mutmut.mutation.trampoline import wrap_in_trampoline as _mutmut_mutated, MutantDict


from mutmut.mutation.trampoline import get_class_attribute as _mutmut_get_class_attribute


@functools.lru_cache
def cached(n):
    return n & 3 < 2
mutants_x_größe__mutmut: MutantDict = {}  # type: ignore # mutmut generated

# About größe.
@_mutmut_mutated(mutants_x_größe__mutmut)
def größe(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_orig(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_1(a, b="XX𝄞<&>XX"):  # trailing
    text = "𝄞é" + b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_2(a, b="𝄞<&>"):  # trailing
    text = None
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_3(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" - b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_4(a, b="𝄞<&>"):  # trailing
    text = "XX𝄞éXX" + b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_5(a, b="𝄞<&>"):  # trailing
    text = "𝄞É" + b
    total = (a +
             2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_6(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = None

    return total, text
    # footer

# About größe.
def x_größe__mutmut_7(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = (a - 2)

    return total, text
    # footer

# About größe.
def x_größe__mutmut_8(a, b="𝄞<&>"):  # trailing
    text = "𝄞é" + b
    total = (a +
             3)

    return total, text
    # footer

mutants_x_größe__mutmut['_mutmut_orig'] = x_größe__mutmut_orig # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_1'] = x_größe__mutmut_1 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_2'] = x_größe__mutmut_2 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_3'] = x_größe__mutmut_3 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_4'] = x_größe__mutmut_4 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_5'] = x_größe__mutmut_5 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_6'] = x_größe__mutmut_6 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_7'] = x_größe__mutmut_7 # type: ignore # mutmut generated
mutants_x_größe__mutmut['x_größe__mutmut_8'] = x_größe__mutmut_8 # type: ignore # mutmut generated
mutants_xǁAccountǁfee__mutmut: MutantDict = {}  # type: ignore # mutmut generated
mutants_xǁAccountǁmake__mutmut: MutantDict = {}  # type: ignore # mutmut generated
mutants_xǁAccountǁget__mutmut: MutantDict = {}  # type: ignore # mutmut generated
mutants_xǁAccountǁeach__mutmut: MutantDict = {}  # type: ignore # mutmut generated


class Account:
    """Doc."""
    rate = 2

    # A comment above.
    @staticmethod
    @_mutmut_mutated(mutants_xǁAccountǁfee__mutmut)
    def fee(x): return x * 2

    # A comment above.
    @staticmethod
    def xǁAccountǁfee__mutmut_orig(x): return x * 2

    # A comment above.
    @staticmethod
    def xǁAccountǁfee__mutmut_1(x): return x / 2

    # A comment above.
    @staticmethod
    def xǁAccountǁfee__mutmut_2(x): return x * 3

    @classmethod
    @_mutmut_mutated(mutants_xǁAccountǁmake__mutmut, is_classmethod = True)
    def make(cls):
        return cls(), 1

    @classmethod
    def xǁAccountǁmake__mutmut_orig(cls):
        return cls(), 1

    @classmethod
    def xǁAccountǁmake__mutmut_1(cls):
        return cls(), 2

    @_mutmut_mutated(mutants_xǁAccountǁget__mutmut)
    async def get(self, k):
        return k - 1

    async def xǁAccountǁget__mutmut_orig(self, k):
        return k - 1

    async def xǁAccountǁget__mutmut_1(self, k):
        return k + 1

    async def xǁAccountǁget__mutmut_2(self, k):
        return k - 2

    @_mutmut_mutated(mutants_xǁAccountǁeach__mutmut)
    def each(self):
        def inner(y):
            return y + 1
        yield inner(self.rate)

    def xǁAccountǁeach__mutmut_orig(self):
        def inner(y):
            return y + 1
        yield inner(self.rate)

    def xǁAccountǁeach__mutmut_1(self):
        def inner(y):
            return y - 1
        yield inner(self.rate)

    def xǁAccountǁeach__mutmut_2(self):
        def inner(y):
            return y + 2
        yield inner(self.rate)

    def xǁAccountǁeach__mutmut_3(self):
        def inner(y):
            return y + 1
        yield inner(None)

mutants_xǁAccountǁfee__mutmut['_mutmut_orig'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁfee__mutmut_orig') # type: ignore # mutmut generated
mutants_xǁAccountǁfee__mutmut['xǁAccountǁfee__mutmut_1'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁfee__mutmut_1') # type: ignore # mutmut generated
mutants_xǁAccountǁfee__mutmut['xǁAccountǁfee__mutmut_2'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁfee__mutmut_2') # type: ignore # mutmut generated

mutants_xǁAccountǁmake__mutmut['_mutmut_orig'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁmake__mutmut_orig') # type: ignore # mutmut generated
mutants_xǁAccountǁmake__mutmut['xǁAccountǁmake__mutmut_1'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁmake__mutmut_1') # type: ignore # mutmut generated

mutants_xǁAccountǁget__mutmut['_mutmut_orig'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁget__mutmut_orig') # type: ignore # mutmut generated
mutants_xǁAccountǁget__mutmut['xǁAccountǁget__mutmut_1'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁget__mutmut_1') # type: ignore # mutmut generated
mutants_xǁAccountǁget__mutmut['xǁAccountǁget__mutmut_2'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁget__mutmut_2') # type: ignore # mutmut generated

mutants_xǁAccountǁeach__mutmut['_mutmut_orig'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁeach__mutmut_orig') # type: ignore # mutmut generated
mutants_xǁAccountǁeach__mutmut['xǁAccountǁeach__mutmut_1'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁeach__mutmut_1') # type: ignore # mutmut generated
mutants_xǁAccountǁeach__mutmut['xǁAccountǁeach__mutmut_2'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁeach__mutmut_2') # type: ignore # mutmut generated
mutants_xǁAccountǁeach__mutmut['xǁAccountǁeach__mutmut_3'] = _mutmut_get_class_attribute(Account, 'xǁAccountǁeach__mutmut_3') # type: ignore # mutmut generated


if DOUBLE:
    X = 1
mutants_x_last__mutmut: MutantDict = {}  # type: ignore # mutmut generated
@_mutmut_mutated(mutants_x_last__mutmut)
def last(v):
    return not v
def x_last__mutmut_orig(v):
    return not v
def x_last__mutmut_1(v):
    return v

mutants_x_last__mutmut['_mutmut_orig'] = x_last__mutmut_orig # type: ignore # mutmut generated
mutants_x_last__mutmut['x_last__mutmut_1'] = x_last__mutmut_1 # type: ignore # mutmut generated