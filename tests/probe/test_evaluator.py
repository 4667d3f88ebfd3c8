"""The evaluator gives Python's own result or none, and never runs the project's code."""

import ast
import collections
import sys
import types

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mutascope.probe.same_values.evaluator import Evaluator, Unknown, is_same

CALLS = []


def noting(*_):
    CALLS.append(1)
    return 1


class Loud:
    """Notes every operation on it."""

    __bool__ = __len__ = __eq__ = __lt__ = __gt__ = __add__ = __radd__ = __neg__ = __hash__ = noting
    __getitem__ = __contains__ = __getattr__ = __call__ = __int__ = __abs__ = noting
    size, plain = property(noting), 3


class LoudNumber(int):
    __eq__ = __lt__ = __add__ = __hash__ = noting


class LoudTensor(torch.Tensor):
    __torch_function__ = classmethod(noting)


def frame_of(loud, number, tracked, layer, x, group, counts, options, n=2, half=0.5, no=None):
    pair = (0.9, n)  # noqa: F841
    if no:
        noting = 1  # noqa: F841
    return sys._getframe()


FRAME = frame_of(
    Loud(),
    LoudNumber(1),
    torch.zeros(2).as_subclass(LoudTensor),
    torch.nn.Linear(2, 3),
    torch.zeros(2, 3),
    {"lr": 0.1, "loud": Loud(), "betas": [0.9, Loud()]},
    collections.defaultdict(int),
    types.SimpleNamespace(mode="sum"),
)


def evaluate(text):
    return Evaluator(FRAME).value(ast.parse(text, mode="eval").body)


def really(text):
    return eval(text, globals(), dict(FRAME.f_locals))


@pytest.mark.parametrize(
    "text",
    [
        "not 0.0 <= pair[0] < 1.0",
        "1 / layer.weight.shape[-1] ** half",
        "layer.bias is not None and layer.training",
        "layer.weight.grad is None or loud()",
        "x.dim() == 2 and x.size(-1) > n and not x.is_sparse",
        "x.shape[1:] if x.dtype == torch.float32 else loud()",
        "torch.is_complex(x) or len(pair) - n",
        "isinstance(n, (int, float)) and isinstance(x, torch.Tensor)",
        "'lr' in group and group['lr'] * group.get('scale', 2)",
        "options.mode not in ['mean', 'none']",
        "max(n, abs(-3)) // loud.plain",
        "3 < n < loud()",
    ],
)
def test_usual_conditions_are_computed(text):
    assert is_same(evaluate(text), really(text))


@pytest.mark.parametrize(
    "text",
    [
        *("not loud", "loud.size", "loud.other", "loud()", "len(loud)", "loud[0]", "loud in group"),
        *("number + 1", "number == 1", "group['betas'] == [0.9, 1]", "isinstance(loud, int)"),
        *("tracked.shape", "tracked.dim()", "x + 1", "not x", "x.sum()", "x.T", "layer.forward"),
        *(
            "counts['new']",
            "n is pair[1]",
            "2 ** 10 ** 10",
            "options.__dict__",
            "noting",
            "[n for n in pair]",
        ),
    ],
)
def test_what_may_have_an_effect_is_refused(text):
    CALLS.clear()
    with pytest.raises(Unknown):
        evaluate(text)
    assert not CALLS and not FRAME.f_locals["counts"]


def test_tensor_is_not_looked_at_under_a_function_mode():
    with torch.device("meta"), pytest.raises(Unknown):
        evaluate("x.shape")


@pytest.mark.parametrize(
    ("one", "other"), [(1, 1.0), (1, True), (0.0, -0.0), ((1,), (1.0,)), ([1], [1]), ((2,), torch.Size([2]))]
)
def test_values_that_code_can_tell_apart_differ(one, other):
    assert one == other and not is_same(one, other)


LEAVES = [*FRAME.f_locals, "0", "1", "2.5", "'lr'", "True"]
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "//", "%", "<", "==", "!=", "and", "or")),
    *(
        "({} in {})",
        "({} is not {})",
        "({} < {} <= {})",
        "({} if {} else {})",
        "({}, {})",
        "(not {})",
        "(-{})",
    ),
    *("({})[{}]", "({})[{}:]", "len({})", "int({})", "min({}, {})", "isinstance({}, int)", "({}).get({})"),
    *("({}).shape", "({}).size({})", "({}).plain", "({}).size", "({}).weight", "({}).mode"),
]


def _larger(parts):
    triples = st.tuples(parts, parts, parts)
    return st.builds(lambda form, own: form.format(*own), st.sampled_from(FORMS), triples)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(st.lists(st.recursive(st.sampled_from(LEAVES), _larger, max_leaves=9), min_size=10, max_size=10))
def test_any_result_is_pythons_and_has_no_effect(texts):
    for text in texts:
        CALLS.clear()
        try:
            found = [evaluate(text)]
        except Exception:
            found = []
        assert not CALLS and not FRAME.f_locals["counts"]
        assert all(is_same(each, really(text)) for each in found) and not CALLS
