"""Bank."""
from __future__ import annotations
import os
from mutmut.mutation.trampoline import wrap_in_trampoline as _mutmut_mutated, MutantDict


from mutmut.mutation.trampoline import get_class_attribute as _mutmut_get_class_attribute
mutants_x_version__mutmut: MutantDict = {}  # type: ignore # mutmut generated


@_mutmut_mutated(mutants_x_version__mutmut)
def version():
    return 1


def x_version__mutmut_orig():
    return 1


def x_version__mutmut_1():
    return 2

mutants_x_version__mutmut['_mutmut_orig'] = x_version__mutmut_orig # type: ignore # mutmut generated
mutants_x_version__mutmut['x_version__mutmut_1'] = x_version__mutmut_1 # type: ignore # mutmut generated
