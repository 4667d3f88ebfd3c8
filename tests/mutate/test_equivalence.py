"""The rule `equivalent`. Every mutant that it ignores is run against its original."""

import itertools
import math
import random

import numpy as np
import pytest
import torch

from mutascope.mutate.generate import generate
from mutascope.mutate.ignore.equivalence import SYMMETRIC, EquivalenceProver
from mutascope.syntax.scopes import module_scope
from mutascope.syntax.source import SourceFile
from mutascope.syntax.spans import NodeSpans


def equivalents(code):
    return [each for each in generate(SourceFile("a.py", code)) if each.mutant.ignored_by == "equivalent"]


def function(body):
    return "def f(a, b):\n" + "".join(f"    {line}\n" for line in body.split("\n"))


def outcome(code, a, b):
    """Runs `f`, and returns its result or error with the effects that it had."""
    effects = []

    def effect(value=None):
        effects.append(repr(value))
        if isinstance(value, list):
            value.append(0)
        return len(effects) % 2

    names = {"effect": effect}
    exec(code, names)
    try:
        return repr(names["f"](*(list(each) if each == [] else each for each in (a, b)))), effects
    except Exception as error:
        return type(error), effects


def assert_same_behaviour(code, mutants):
    original = compile(code, "a.py", "exec")
    inputs = list(itertools.product([None, "x", "y", "z", 0, 1, [], math.nan], repeat=2))
    expected = [outcome(original, *each) for each in inputs] if mutants else []
    for mutant in mutants:
        mutated = compile(mutant.content(), "a.py", "exec")
        assert [outcome(mutated, *each) for each in inputs] == expected, mutant.content().decode()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if a is None:\n    effect(1)\nelif a is not None:\n    effect(2)", [("a is not None", "True")]),
        (
            'known = ("x", "y")\nif a not in known:\n    raise ValueError\nif a == "x":\n    return 1\n'
            'if a == "y":\n    return 2',
            [('a == "y"', "True")],
        ),
        ("if a:\n    effect(1)\nelif not a:\n    effect(2)", [("not a", "True")]),
        ("if a is None:\n    return a\neffect(a)", [("a", "None")]),
        ("return a if a is not None else None", [("a is not None", "True")]),
        ("c = 0\nif a:\n    c = b\nelse:\n    c = effect()\nreturn c", [("0", "1")]),
        ("return a + 2**2", [("**", "*")]),
        ("return a * (3 // 2)", [("2", "3")]),
    ],
)
def test_proven_edits_are_ignored_with_a_reason(body, expected):
    code = function(body)
    found = equivalents(code)
    assert [(code[slice(*each.span)], each.mutant.replacement) for each in found] == expected
    assert all(each.mutant.reason.startswith("Ignored by the rule equivalent: ") for each in found)
    assert_same_behaviour(code, found)


@pytest.mark.parametrize(
    "body",
    [
        "return a / 2**2",  # becomes `a / 2*2`
        "return a * 1, 1 * 1, -0.0",
        "if a is None:\n    return 1\na = b\nif a is not None:\n    return 2",
        "if a is None:\n    return 1\nfor _ in b:\n    if a is not None:\n        effect()\n    a = None",
        "if a:\n    return 1\neffect(a)\nif not a:\n    return 2",
        "if a:\n    return 1\nelif effect(a):\n    return 2\nelif not a:\n    return 3",
        "if a.b is None:\n    return 1\nif a.b is not None:\n    return 2",
        "if c is None:\n    return 1\neffect()\nif c is not None:\n    return 2",
        "def g():\n    nonlocal a\n    a = None\nif a is None: return 1\ng()\nif a is not None: return 2",
        "assert a is not None\nif a is not None:\n    return 2",
        "if a is None:\n    return 1\ng = lambda: 1 if a is not None else 2\na = None\nreturn g()",
        "c = 0\nif a:\n    c = b\nreturn c",
        "c = 0\nc = c + a\nreturn c",
        "try:\n    c = 0\n    c = effect()\nfinally:\n    effect(c)",
        "g = lambda: c\nc = 0\neffect(g())\nc = a",
        "c = 0\neffect(locals())\nc = a",
        "for _ in a:\n    c = 0\n    if b:\n        break\n    c = a\nreturn c",
        "c = a[0]\nc = b\nreturn c",
    ],
)
def test_an_edit_without_a_proof_stays(body):
    assert not equivalents(function(body))


def random_test(rng, depth=0):
    if depth < 2 and rng.random() < 0.3:
        return f"({random_test(rng, depth + 1)} {rng.choice(['and', 'or'])} {random_test(rng, depth + 1)})"
    forms = [
        "{} is None", "{} is not None", "{} == 'x'", "{} != 'y'", "{} in ('x', 'y')", "{} not in ('x', 'y')",
        "{}", "not {}", "{} == 1", "isinstance({}, str)", "effect({})", "{} > 0",
    ]  # fmt: skip
    return rng.choice(forms).format(rng.choice("aab"))


def random_block(rng, depth=0, in_loop=False):
    lines = []
    for _ in range(rng.randint(1, 2) if depth else 4):
        kind = rng.random() if depth < 2 else 1
        if kind < 0.5:
            heads = [f"if {random_test(rng)}:", f"elif {random_test(rng)}:", "else:"][: rng.randint(1, 3)]
        elif kind < 0.6:
            heads = rng.choice([["for _ in 'ab':"], ["try:", "except TypeError:"]])
        else:
            forms = [
                "return a", "return c", "raise TypeError", "a = b", "b = None", "c = 2**2", "c = a",
                "effect(a)", "effect(c)", f"effect(a if {random_test(rng)} else None)",
                *["continue", "break"] * in_loop,
            ]  # fmt: skip
            lines.append(rng.choice(forms))
            continue
        for head in heads:
            inner = random_block(rng, depth + 1, in_loop or head.startswith("for"))
            lines += [head, *(f"    {line}" for line in inner)]
    return lines


def test_ignored_mutants_of_random_functions_behave_like_their_originals():
    rng, count = random.Random(0), 0
    for _ in range(40):
        code = function("\n".join(["c = 0", *random_block(rng)]))
        found = equivalents(code)
        assert_same_behaviour(code, found)
        count += len(found)
    assert count > 20


def is_proven(code, old, new):
    spans, start = NodeSpans(code), code.rindex(old)
    prover = EquivalenceProver(spans, module_scope("a.py", spans.tree))
    return bool(prover.reason(code.count("\n", 0, start) + 1, (start, start + len(old)), new))


def observed(call, *arguments):
    try:
        result = call(*arguments)
    except (TypeError, ValueError, RuntimeError, IndexError):
        return "an error"
    if getattr(result, "requires_grad", False):
        weights = torch.arange(result.numel()).reshape(result.shape)
        return repr((result, result.stride(), torch.autograd.grad((result * weights).sum(), arguments[0])))
    return repr((result, getattr(result, "dtype", None)))


@pytest.mark.parametrize("name", SYMMETRIC)
def test_symmetric_function_is_symmetric(name):
    library, _, own = name.partition(".")
    first = "x, " * SYMMETRIC[name]
    assert is_proven(f"from {library} import {own} as g\ng({first}a, b)", "a, b", "b, a")
    rng, call = np.random.default_rng(0), getattr({"torch": torch, "numpy": np, "math": math}[library], own)

    def array(shape):
        dtype = rng.choice(["float16", "float32", "float64", "int64", "uint8", "bool"])
        values = rng.choice([0.0, -0.0, 1.0, math.nan, math.inf] if "float" in dtype else [0, 1], shape)
        if library == "torch":
            return torch.tensor(values.astype(dtype), requires_grad="float" in dtype)
        return values.astype(dtype)

    results = set()
    for _ in range(60):
        others = [array((2, 3, 4))] if first else []
        if first or library == "math":
            a, b = rng.integers(-4, 4, 2).tolist()
        else:
            a, b = (array([(), (1,), (2,), (2, 1)][rng.integers(4)]) for _ in "ab")
        results.add(result := observed(call, *others, a, b))
        assert observed(call, *others, b, a) == result
    assert len(results - {"an error"}) > 1


def test_swap_by_an_operator_is_ignored():
    (found,) = equivalents(
        "import numpy as np\n"
        + function("return np.array_equal(a.real, b)")
        + ("def g(preds: np.ndarray, target):\n    return np.array_equal(preds, target)\n")
    )
    assert b"np.array_equal(target, preds)" in found.content()


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("import torch\ntorch.maximum(a, b)", "a, b", "b, a"),
        ("import torch\ntorch.allclose(a, b)", "a, b", "b, a"),
        ("import torch\ntorch.transpose(a, b, c)", "a, b", "b, a"),
        ("import torch\ntorch.equal(a(), b())", "a(), b()", "b(), a()"),
        ("import torch\ndef f(torch):\n    torch.equal(a, b)", "a, b", "b, a"),
        ("from . import torch\ntorch.equal(a, b)", "a, b", "b, a"),
        ("torch.equal(a, b)", "a, b", "b, a"),
        ("max(a, b)", "a, b", "b, a"),
    ],
)
def test_other_swaps_have_no_proof(code, old, new):
    assert not is_proven(code, old, new)
