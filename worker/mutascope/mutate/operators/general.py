"""The operators for any Python code."""

import ast
import functools
import math
import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.operators import GENERAL, Edit, Generator, operator
from mutascope.mutate.tree import Site, assigned_names, decorator_lines, dotted

_NUMBERS = (cst.Integer, cst.Float, cst.Imaginary)
_STRINGS = (cst.SimpleString, cst.FormattedString, cst.ConcatenatedString)
#: On strings and lists, any operator but the written one can only raise TypeError.
_SEQUENCES = (*_STRINGS, cst.List, cst.Tuple, cst.ListComp)
_LITERALS = (*_NUMBERS, cst.SimpleString, cst.FormattedStringText, cst.Name)
_ARITHMETIC = {
    "+": "-", "-": "+", "*": "/", "/": "*", "//": "/", "%": "//", "**": "*", "@": "*",
    "&": "|", "|": "&", "^": "&", "<<": ">>", ">>": "<<",
}  # fmt: skip
_COMPARISONS: dict[type[cst.CSTNode], tuple[str, ...]] = {
    cst.LessThan: ("<=", ">="),
    cst.LessThanEqual: ("<", ">"),
    cst.GreaterThan: (">=", "<="),
    cst.GreaterThanEqual: (">", "<"),
    cst.Equal: ("!=",),
    cst.NotEqual: ("==",),
    cst.Is: ("is not",),
    cst.IsNot: ("is",),
    cst.In: ("not in",),
    cst.NotIn: ("in",),
}
_COUNTER = re.compile(r"[ijnt]|(\w+_)?(idx|index|dim|axis|step|epoch|pos|rank)")

general_operator = functools.partial(operator, family=GENERAL)


def _replace(site: Site, node: cst.CSTNode, text: str) -> Edit:
    return Edit(site.tree.span(node), text, text)


def _drop(site: Site, node: cst.CSTNode, text: str) -> Edit:
    return Edit(site.tree.span(node, parentheses=True), text, text)


def shapes_its_scope(site: Site) -> bool:
    """Whether the site holds a `yield` or `:=`. Removing one changes a function even if it never runs."""
    return any(isinstance(inner.node, (cst.Yield, cst.NamedExpr)) for inner in site.walk())


def _literal(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, cst.Name):
        if node.value in ("True", "False"):
            yield _replace(site, node, str(node.value == "False"))
    elif isinstance(node, cst.Integer):
        if node.evaluated_value.bit_length() < 10_000:
            spell = {"0x": hex, "0o": oct, "0b": bin}.get(node.value[:2].lower(), str)
            yield Edit(site.tree.span(node), spell(node.evaluated_value + 1))
    elif isinstance(node, (cst.Float, cst.Imaginary)):
        value = abs(ast.literal_eval(node.value))
        changed = 1.0 if math.isinf(value) else value + 1 if value < 1e15 else value / 2
        suffix = "j" if isinstance(node, cst.Imaginary) else ""
        yield Edit(site.tree.span(node), repr(float(f"{changed:.15g}")) + suffix)
    elif isinstance(node, cst.SimpleString):
        if _leads_its_string(site):
            text, opening = site.tree.text(node), len(node.prefix) + len(node.quote)
            yield Edit(site.tree.span(node), f"{text[:opening]}XX{text[opening:]}")
    elif isinstance(node, cst.FormattedStringText) and site.field == "parts" and site.parent:
        texts = (part for part in site.parent.children if isinstance(part.node, cst.FormattedStringText))
        if next(texts) is site and _leads_its_string(site.parent):
            yield Edit(site.tree.span(node), "XX" + site.tree.text(node))


def _leads_its_string(site: Site) -> bool:
    """Whether this is the first of adjacent string literals, which together get one mutant."""
    while site.parent and isinstance(site.parent.node, cst.ConcatenatedString):
        if site.field == "right":
            return False
        site = site.parent
    return True


def _holder(site: Site) -> str:
    """Returns "default" in a parameter's default, "module" or "class" in such a constant, or else ""."""
    assigned = False
    for outer, field in site.upwards():
        node = outer.node
        if isinstance(node, cst.Param) and field == "default":
            return "default"
        if isinstance(node, (cst.FunctionDef, cst.Lambda)):
            break
        assigned = assigned or (isinstance(node, (cst.Assign, cst.AnnAssign)) and field == "value")
        if isinstance(node, (cst.Module, cst.ClassDef)) and assigned:
            return "module" if isinstance(node, cst.Module) else "class"
    return ""


def _is_reference(node: cst.CSTNode) -> bool:
    return isinstance(node, (cst.Name, cst.Attribute)) and dotted(node) not in ("True", "False", "None")


@general_operator(
    "default-argument",
    (*_LITERALS, cst.Attribute),
    ("def f(tolerance=0.05): ...", "def f(tolerance=1.05): ..."),
    ("def f(*, flatten=True): ...", "def f(*, flatten=False): ..."),
    ("def f(dtype=torch.half): ...", "def f(dtype=None): ..."),
    bug="A default that callers rely on has changed.",
)
def _default_argument(site: Site) -> Iterator[Edit]:
    if site.field == "default" and _is_reference(site.node):
        yield _replace(site, site.node, "None")
    else:
        yield from (edit for edit in _literal(site) if _holder(site) == "default")


def _constants_of(holder: str) -> Generator:
    def edits(site: Site) -> Iterator[Edit]:
        names = assigned_names(site.parent.node) if site.parent and site.field == "value" else []
        if _is_reference(site.node) and names and names[0].isupper():
            found = [_replace(site, site.node, "None")]
        else:
            found = list(_literal(site))
        return iter(found if found and _holder(site) == holder else [])

    return edits


general_operator(
    "module-constant",
    (*_LITERALS, cst.Attribute),
    ("WINDOW = 2000", "WINDOW = 2001"),
    ("DTYPE = torch.half", "DTYPE = None"),
    bug="A module's constant has the wrong value.",
)(_constants_of("module"))
general_operator(
    "class-constant",
    (*_LITERALS, cst.Attribute),
    ("class A: steps = 5", "class A: steps = 6"),
    bug="A class's constant has the wrong value.",
)(_constants_of("class"))


@general_operator(
    "index",
    (cst.Index, cst.Slice),
    ("x[0]", "x[1]"),
    ("x[-1]", "x[-2]"),
    ("x[i]", "x[i + 1]"),
    bug="An index is off by one.",
)
def _index(site: Site) -> Iterator[Edit]:
    for child in site.children:
        value = child.child("expression") if isinstance(child.node, cst.UnaryOperation) else child
        if isinstance(value.node, cst.Integer):
            yield from (Edit(edit.span, edit.replacement, child.field) for edit in _literal(value))
        elif isinstance(child.node, cst.Name) and _COUNTER.fullmatch(child.node.value):
            yield Edit(site.tree.span(child.node), f"{child.node.value} + 1", child.field)


@general_operator(
    "slice",
    (cst.Slice,),
    ("x[a:b]", "x[:b]"),
    ("x[a:b]", "x[a:]"),
    ("x[::k]", "x[::]"),
    bug="A slice has lost a bound or its step.",
)
def _slice(site: Site) -> Iterator[Edit]:
    for child in site.children:
        implied = {"lower": ("0", "None"), "upper": ("None",), "step": ("1", "None")}[child.field]
        if site.tree.text(child.node) not in implied and not shapes_its_scope(child):
            yield Edit(site.tree.span(child.node, parentheses=True), "", child.field)


@general_operator("number", _NUMBERS, ("f(2)", "f(3)"), ("f(0.5)", "f(1.5)"), bug="A number is wrong.")
def _number(site: Site) -> Iterator[Edit]:
    return _literal(site)


@general_operator(
    "string",
    (cst.SimpleString, cst.FormattedStringText),
    ('f("mean")', 'f("XXmean")'),
    ('f(f"step {n}")', 'f(f"XXstep {n}")'),
    bug="A key, a name or an option is misspelt.",
)
def _string(site: Site) -> Iterator[Edit]:
    return _literal(site)


@general_operator(
    "arithmetic",
    (cst.BinaryOperation, cst.UnaryOperation),
    *((f"a {old} b", f"a {new} b") for old, new in _ARITHMETIC.items()),
    ("-a", "a"),
    ("~a", "a"),
    bug="A formula has the wrong operation or sign.",
)
def _arithmetic(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, cst.BinaryOperation):
        if not isinstance(node.left, _SEQUENCES) and not isinstance(node.right, _SEQUENCES):
            yield _replace(site, node.operator, _ARITHMETIC[site.tree.text(node.operator)])
    elif isinstance(node, cst.UnaryOperation) and isinstance(node.operator, (cst.Minus, cst.BitInvert)):
        yield _replace(site, node.operator, "")


@general_operator(
    "augmented-assignment",
    (cst.AugAssign,),
    ("a += b", "a -= b"),
    ("a *= b", "a /= b"),
    ("a += b", "a = b"),
    bug="An update goes the wrong way, or overwrites what it should build on.",
)
def _augmented_assignment(site: Site) -> Iterator[Edit]:
    sign = site.child("operator").node
    if not isinstance(site.child("value").node, _SEQUENCES):
        yield _replace(site, sign, _ARITHMETIC[site.tree.text(sign)[:-1]] + "=")
    yield _replace(site, sign, "=")


@general_operator(
    "comparison",
    (cst.ComparisonTarget,),
    ("a < b", "a <= b"),
    ("a < b", "a >= b"),
    ("a == b", "a != b"),
    ("a is b", "a is not b"),
    ("a not in b", "a in b"),
    bug="A comparison is reversed, or wrong at its boundary.",
)
def _comparison(site: Site) -> Iterator[Edit]:
    sign = site.child("operator").node
    return (_replace(site, sign, text) for text in _COMPARISONS[type(sign)])


@general_operator(
    "boolean",
    (cst.BooleanOperation, cst.UnaryOperation, cst.Name),
    ("a and b", "a or b"),
    ("not a", "a"),
    ("f(True)", "f(False)"),
    bug="A flag or a logical operation is the wrong way round.",
)
def _boolean(site: Site) -> Iterator[Edit]:
    node = site.node
    if isinstance(node, cst.BooleanOperation):
        yield _replace(site, node.operator, "or" if isinstance(node.operator, cst.And) else "and")
    elif isinstance(node, cst.UnaryOperation):
        if isinstance(node.operator, cst.Not):
            yield Edit((site.tree.span(node)[0], site.tree.span(node.expression, parentheses=True)[0]), "")
    else:
        yield from _literal(site)


@general_operator(
    "condition",
    (cst.If, cst.IfExp, cst.CompIf, cst.While, cst.MatchCase),
    ("if a: f()", "if True: f()"),
    ("b if a else c", "b if False else c"),
    ("while a: f()", "while False: f()"),
    bug="A branch is always taken, or never.",
)
def _condition(site: Site) -> Iterator[Edit]:
    for test in (child for child in site.children if child.field in ("test", "guard")):
        if not shapes_its_scope(test):
            for text in ("False",) if isinstance(site.node, cst.While) else ("True", "False"):
                yield _drop(site, test.node, text)


@general_operator(
    "return-value",
    (cst.Return,),
    ("def f(): return loss", "def f(): return None"),
    bug="A result is computed and not returned.",
)
def _return_value(site: Site) -> Iterator[Edit]:
    for value in site.children:
        is_constant = isinstance(value.node, cst.Name) and not _is_reference(value.node)
        if not is_constant and not shapes_its_scope(value):
            yield _drop(site, value.node, "None")


@general_operator(
    "loop-control",
    (cst.Break, cst.Continue),
    ("for a in b: break", "for a in b: continue"),
    ("for a in b: continue", "for a in b: break"),
    bug="A loop stops where it should go on, or the reverse.",
)
def _loop_control(site: Site) -> Iterator[Edit]:
    yield _replace(site, site.node, "continue" if isinstance(site.node, cst.Break) else "break")


@general_operator(
    "drop-call",
    (cst.Expr,),
    ("cache.clear()", "pass"),
    bug="A call that is made for its effect is missing.",
)
def _drop_call(site: Site) -> Iterator[Edit]:
    value = site.child("value").node
    called = value.expression if isinstance(value, cst.Await) else value
    if isinstance(called, cst.Call) and not shapes_its_scope(site):
        yield _drop(site, value, "pass")


@general_operator(
    "remove-decorator",
    (cst.Decorator,),
    ("@cache\ndef step(): ...", "def step(): ..."),
    bug="A decorator is missing.",
)
def _remove_decorator(site: Site) -> Iterator[Edit]:
    yield Edit(decorator_lines(site), "")
