"""Wrapping a site changes nothing but what is watched, and the conditions in advice tell mutants apart."""

import ast
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.diagnose.advice import conditions
from mutascope.diagnose.advice.caller_inputs import CallerInputs
from mutascope.diagnose.changed_expressions import changed_expressions
from mutascope.diagnose.edit_site import SourceTree, find_site, watched_mutant, watched_original
from mutascope.engine.baseline.same_values import with_calls
from mutascope.mutate.generate import generate
from mutascope.probe.following.hooks import NAME
from mutascope.probe.same_values import checker
from mutascope.syntax.source import SourceFile

UNTIDY = '''
import functools
import torch

RATE = -1e-3, "é"


@functools.cache
def step(x, y=2, *rest, mode="sum", **named):
    """Adds 1."""
    total = (x + y).mean() ** 2 * 3; kept = x.clone()
    for a, b in zip(x[1:], y[:, -1]):
        if not a and b or 0 <= a < 1: continue
        total += f"{a + 1:>{b}}é" * 2 if(a)else-b
        named["k"] = [c - 1 for c in rest if c > 0]
    with torch.no_grad():
        x.add_(torch.softmax(y,
                             dim=-1) / (y.std() + 1e-8), alpha=0.1)
    for i in range(3): x = x * i
    match mode:
        case "sum" | 3 if x > 1:
            del named["k"]
    assert total is not None, "empty"
    return(total), lambda z=4: z + 1, sum(c * 2 for c in rest)


class Layer:
    size = 3

    async def forward(self, x):
        async for each in self.items(1):
            yield await each + 1
        while (n := x - 1) > 0:
            break
'''


class WithoutHooks(ast.NodeTransformer):
    def visit_Expr(self, node):
        return None if ast.unparse(node).startswith(f"{NAME}.after(") else self.generic_visit(node)

    def visit_Call(self, node):
        self.generic_visit(node)
        return node.args[1] if ast.unparse(node.func).startswith(f"{NAME}.") else node


def unwrapped(text):
    compile(text, "a.py", "exec")
    return ast.dump(WithoutHooks().visit(ast.parse(text)))


def sites_of(text):
    tree = SourceTree("a.py", text)
    return {each: find_site(each, tree) for each in generate(SourceFile("a.py", text), no_ignore=["all"])}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_changed_expression_holds_the_whole_edit(newline):
    text, spans = UNTIDY.replace("\n", newline), set()
    tree = SourceTree("a.py", text)
    for mutant in generate(SourceFile("a.py", text), no_ignore=["all"]):
        for (start, end), original, mutated, _ in changed_expressions(mutant, tree):
            assert unwrapped(f"{text[:start]}({original}){text[end:]}") == unwrapped(text)
            assert unwrapped(f"{text[:start]}({mutated}){text[end:]}") == unwrapped(mutant.content())
            spans.add((start, end))
    instrumented = with_calls(text, dict.fromkeys(spans, 0))
    assert ast.get_docstring(ast.parse(instrumented).body[3]) == "Adds 1."
    assert len(spans) > 30 and instrumented.count("\n") == text.count("\n")
    assert unwrapped(instrumented.replace(f"{checker.NAME}(0) or ", "")) == unwrapped(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_without_the_hooks_a_watched_file_is_the_mutant_or_the_original(newline):
    text = UNTIDY.replace("\n", newline)
    sites = sites_of(text)
    assert {site.hook for site in sites.values()} >= {"value", "truth", "each", "after", "parameter", "body"}
    for candidate, site in sites.items():
        assert unwrapped(watched_mutant(text, {0: site})) == unwrapped(candidate.content().decode())
    distinct = {site.key: site for site in sites.values()}
    original = watched_original(text, dict(enumerate(distinct.values())))
    assert unwrapped(original) == unwrapped(text) and original.count("\n") == text.count("\n")


terms = st.sampled_from(["a", "b", "(a - b)", "a * 2", "0", "1", "-1"])
comparisons = st.builds(
    "{} {} {}".format,
    st.sampled_from(["a", "(a - b)", "2"]),
    st.sampled_from(["<", "<=", ">", ">=", "==", "!="]),
    terms,
)
tests = st.recursive(
    comparisons,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | inner.map("(not {})".format)
    ),
    max_leaves=3,
)


@given(tests)
def test_inputs_that_meet_the_advised_condition_kill_the_mutant(test):
    def raises(text, given):
        space = {}
        exec(text, space)
        try:
            return space["f"](**given)
        except ValueError:
            return True

    text = f"def f(a, b):\n    if {test}:\n        raise ValueError\n    return False  # pragma: no mutate\n"
    for candidate, site in sites_of(text).items():
        wanted = conditions.telling_apart(site.old, site.new)
        if not wanted or wanted.truth is None or candidate.mutant.start.line != 2:
            continue
        wanted, error = conditions.deciding(site.source, site.old, wanted)
        for a, b in itertools.product(range(-2, 4), repeat=2):
            if eval(ast.unparse(wanted.condition), {"a": a, "b": b}):
                assert raises(text, {"a": a, "b": b}) == (error == "ValueError")
                assert raises(candidate.content(), {"a": a, "b": b}) != (error == "ValueError")


OPTIMIZER = """
class Own:
    def __init__(self, params, lr, mode):
        self._mode, self.scale = mode, lr * 2
        self.rate = lr * 2
        self.steps = 0

    def step(self, x, masks=None):
        rows, _ = x.shape
        x = x.float()
        size = rows * 2
        if masks:
            size = 1
        self.steps += 1
        for group in self.param_groups:
            for number, weight in enumerate(group["params"]):
                return {}
"""


@pytest.mark.parametrize(
    ("expression", "rewritten", "inputs"),
    [
        ("rows > 1", "x.shape[0] > 1", ["x"]),
        ("x.sum()", "x.float().sum()", ["x"]),
        ("self.rate + self.steps", "lr * 2 + self.steps", ["lr"]),
        ("self._mode", "mode", ["mode"]),
        ("group['lr'] * weight.grad", "lr * params[...].grad", ["lr", "params"]),
        ("[each + rows for each in masks]", "[each + x.shape[0] for each in masks]", ["masks", "x"]),
        ("size", None, ["masks", "x"]),
        ("number", None, ["params"]),
    ],
)
def test_local_variables_are_replaced_by_the_inputs_they_come_from(expression, rewritten, inputs):
    tree = SourceTree("a.py", OPTIMIZER.format(expression))
    node = next(each for each in ast.walk(tree.tree) if isinstance(each, ast.Return)).value
    found = CallerInputs(tree, node)
    result = found.rewritten(node)
    assert (result and ast.unparse(result)) == rewritten
    assert sorted(found.behind(node)) == inputs
