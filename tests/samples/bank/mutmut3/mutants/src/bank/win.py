from mutmut.mutation.trampoline import wrap_in_trampoline as _mutmut_mutated, MutantDict


from mutmut.mutation.trampoline import get_class_attribute as _mutmut_get_class_attribute
mutants_x_crlf__mutmut: MutantDict = {}  # type: ignore # mutmut generated
@_mutmut_mutated(mutants_x_crlf__mutmut)
def crlf(a):
    return a + 1
def x_crlf__mutmut_orig(a):
    return a + 1
def x_crlf__mutmut_1(a):
    return a - 1
def x_crlf__mutmut_2(a):
    return a + 2

mutants_x_crlf__mutmut['_mutmut_orig'] = x_crlf__mutmut_orig # type: ignore # mutmut generated
mutants_x_crlf__mutmut['x_crlf__mutmut_1'] = x_crlf__mutmut_1 # type: ignore # mutmut generated
mutants_x_crlf__mutmut['x_crlf__mutmut_2'] = x_crlf__mutmut_2 # type: ignore # mutmut generated
