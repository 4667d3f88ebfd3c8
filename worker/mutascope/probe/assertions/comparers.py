"""Recognises functions such as `torch.allclose`, and works out a call's tolerance from its arguments."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from typing import Any, Callable, NamedTuple

from ...float_types import FLOATS
from ..protocol import Terms


class CallTolerance(NamedTuple):
    #: The tolerance arguments as the test would write them. Empty if a helper function hides them.
    terms: Terms
    absolute: float = 0.0
    relative: float = 0.0
    #: The allowed error is the larger of the two parts, as in `math.isclose`, and not their sum.
    is_either: bool = False


UNKNOWN = CallTolerance(())
#: Computes the tolerance from a call's arguments by name, and from the coarsest dtype of the values.
Rule = Callable[[dict[str, Any], str], CallTolerance]


class CompareFunction(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    rule: Rule
    #: The function returns a result instead of raising, and broadcasts its arguments.
    answers: bool = False


_BY_DTYPE = {name: (each.rtol, each.atol) for name, each in FLOATS.items()}
_LEGACY = {"float16": (1e-3, 1e-3), "float32": (1e-4, 1e-5), "float64": (1e-5, 1e-8)}


def _given(arguments: dict[str, Any], name: str, default: float) -> float:
    return default if arguments.get(name) is None else float(arguments[name])


def _linear(relative: float, absolute: float, names: tuple[str, str] = ("rtol", "atol")) -> Rule:
    def rule(arguments: dict[str, Any], _: str) -> CallTolerance:
        values = _given(arguments, names[0], relative), _given(arguments, names[1], absolute)
        return CallTolerance(tuple(zip(names, values)), values[1], values[0], is_either=names[0] == "rel_tol")

    return rule


def _by_dtype(table: dict[str, tuple[float, float]]) -> Rule:
    return lambda arguments, dtype: _linear(*table.get(dtype, (0.0, 0.0)))(arguments, dtype)


def _digits(name: str, default: int, absolute: float, relative: float = 0.0) -> Rule:
    def rule(arguments: dict[str, Any], _: str) -> CallTolerance:
        delta = arguments.get("delta")
        if delta is not None:
            return CallTolerance((("delta", float(delta)),), float(delta))
        digits = _given(arguments, name, default)
        return CallTolerance(((name, digits),), absolute * 10**-digits, relative * 10**-digits)

    return rule


def _helpers(arguments: dict[str, Any], _: str) -> CallTolerance:
    """The tolerance of a project's own helper, which is known only if an argument or attribute names it."""
    owner = arguments.get("self")
    attributes = {name: getattr(owner, name, None) for name in ("eps", "precision", "atol", "rtol")}
    named: dict[str, Any] = attributes | arguments
    names = "rtol", "atol", "tol", "tolerance", "eps", "prec", "precision", "delta"
    terms = tuple((name, named[name]) for name in names if type(named.get(name)) is float)
    absolute = max((value for name, value in terms if name != "rtol"), default=0.0)
    return CallTolerance(terms, absolute, dict(terms).get("rtol", 0.0))


def of_approx(approx: Any) -> CallTolerance:
    relative = _given(vars(approx), "rel", 1e-6 if approx.abs is None else 0.0)
    absolute = _given(vars(approx), "abs", 1e-12)
    terms: Terms = (("rel", relative),) if relative else ()
    terms += () if approx.abs is None and relative else (("abs", absolute),)
    return CallTolerance(terms, absolute, relative, is_either=True)


def _known() -> dict[tuple[str, str], CompareFunction]:
    close, numpy = _linear(1e-5, 1e-8), ("actual", "desired")
    rows: list[tuple[str, tuple[str, ...], Rule]] = [
        ("torch.testing.assert_close", ("actual", "expected"), _by_dtype(_BY_DTYPE)),
        ("torch.testing.assert_allclose", ("actual", "expected", "rtol", "atol"), _by_dtype(_LEGACY)),
        ("numpy.testing.assert_allclose", (*numpy, "rtol", "atol"), _linear(1e-7, 0.0)),
        ("numpy.testing.assert_almost_equal", (*numpy, "decimal"), _digits("decimal", 7, 1.5)),
        ("numpy.testing.assert_array_almost_equal", (*numpy, "decimal"), _digits("decimal", 6, 1.5)),
        ("numpy.testing.assert_approx_equal", (*numpy, "significant"), _digits("significant", 7, 0.0, 10.0)),
        (
            "unittest.assertAlmostEqual",
            ("first", "second", "places", "msg", "delta"),
            _digits("places", 7, 0.5),
        ),
        ("builtins.round", ("number", "ndigits"), _digits("ndigits", 0, 0.5)),
    ]
    for name in ("allclose", "isclose"):
        rows.append((f"torch.{name}", ("input", "other", "rtol", "atol"), close))
        for library in ("numpy", "jax.numpy"):
            rows.append((f"{library}.{name}", ("a", "b", "rtol", "atol"), close))
    for name in ("gradcheck", "gradgradcheck"):
        rows.append((f"torch.autograd.{name}", ("a", "b", "rtol", "atol"), _linear(1e-3, 1e-5)))
    for name in ("math.isclose", "cmath.isclose"):
        rows.append((name, ("a", "b"), _linear(1e-9, 0.0, ("rel_tol", "abs_tol"))))
    return {
        (name.partition(".")[0], name.rpartition(".")[2]): CompareFunction(
            name, parameters, rule, answers=name.endswith((".allclose", ".isclose", ".round"))
        )
        for name, parameters, rule in rows
    }


_KNOWN = _known()
#: A helper compares values if a whole word of its name says so: `assert_near` does, and `linear` does not.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_EQUALITY = re.compile(
    r"(assert|check|all|is)*((almost|approx)?(close|equals?|equality)|almost|approx(imately)?|near(ly)?)"
)
_OTHER_CHECK = re.compile(r"not|less|greater|shape|dtype|size|len|count|call")
_ORDERING = re.compile(r"assert(?!.*not).*(less|greater)")
#: The template for functions that compare by order, such as `assertLess` and `assertGreater`.
ORDERING = CompareFunction("", ("a", "b"), lambda *_: UNKNOWN)


def identify(function: Any) -> CompareFunction | None:
    while type(function) is functools.partial:
        function = function.func
    name = getattr(function, "__name__", None)
    if type(name) is not str:
        return None
    library = "torch" if _is_tensors(function) else str(getattr(function, "__module__", "")).partition(".")[0]
    return _by_name(library, name)


@functools.cache
def _by_name(library: str, name: str) -> CompareFunction | None:
    if known := _KNOWN.get((library, name)):
        return known
    if _ORDERING.match(name.lower()):
        return ORDERING._replace(name=name)
    is_equality = any(_EQUALITY.fullmatch(word.lower()) for word in _WORD.findall(name))
    if is_equality and not _OTHER_CHECK.search(name.lower()) and library != "_pytest":
        raises = name.lower().startswith(("assert", "check"))
        return CompareFunction(name, ("a", "b"), _helpers, answers=not raises)
    return None


def _is_tensors(method: Any) -> bool:
    return isinstance(getattr(method, "__self__", None), getattr(sys.modules.get("torch"), "Tensor", ()))


def bind(
    comparer: CompareFunction, function: Any, given: tuple[Any, ...], named: dict[str, Any]
) -> dict[str, Any]:
    while type(function) is functools.partial:
        function, given, named = function.func, (*function.args, *given), {**function.keywords, **named}
    owner = getattr(function, "__self__", None)
    given = (owner, *given) if _is_tensors(function) else given
    declared = _declared_floats(function, given, named) if comparer.rule is _helpers else {}
    return {"self": owner, **declared, **dict(zip(comparer.parameters, given)), **named}


def _declared_floats(function: Any, given: tuple[Any, ...], named: dict[str, Any]) -> dict[str, float]:
    """A helper's float arguments by name, so that a tolerance is known if it is positional or a default."""
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return {}
    try:
        bound = inspect.signature(function).bind(*given, **named)
    except (TypeError, ValueError):
        return {}
    bound.apply_defaults()
    return {name: value for name, value in bound.arguments.items() if type(value) is float}
