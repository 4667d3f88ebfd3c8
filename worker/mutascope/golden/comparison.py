"""Compares two nested values. Suites, fixtures and parity checks all use this comparison."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..text import headline, plural
from . import values
from .distance import measure
from .dtypes import came_from_float32, format_of, is_whole
from .outcome import FAILED, PASSED, Difference, Outcome, format_number
from .tolerances import ToleranceRule, read_rules, tolerance
from .values import NUMPY, OTHER_KEY, PYTHON, TORCH, Atom, Node, Numbers, Record, Series


def compare(
    expected: Any,
    actual: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    tolerances: Iterable[Mapping[str, Any]] = (),
    strict: bool = False,
) -> Outcome:
    """Compare two values. Structure and shapes must match, and so must dtypes where both sides have one.

    Python's numbers and lists match tensors, arrays and tuples, unless `strict` is given.
    """
    comparer = ValueComparer(read_rules(rtol, atol, tolerances), strict)
    return Outcome(list(comparer.walk(values.freeze(expected), values.freeze(actual))))


def assert_matches(expected: Any, actual: Any, **options: Any) -> Outcome:
    __tracebackhide__ = True
    outcome = compare(expected, actual, **options)
    if not outcome:
        raise AssertionError(outcome.message)
    return outcome


@dataclass(frozen=True)
class ValueComparer:
    rules: Sequence[ToleranceRule] = ()
    strict: bool = False
    #: Allow floats of two different dtypes, and use the coarser one's tolerance.
    mixes_floats: bool = False

    def walk(self, expected: Node, actual: Node, path: str = "") -> Iterator[Difference]:
        if not self.strict:
            expected, actual = _regrouped(expected, actual)
            expected, actual = _in_form_of(expected, actual), _in_form_of(actual, expected)
        if isinstance(expected, Numbers) and isinstance(actual, Numbers):
            yield self._numbers(expected, actual, path)
        elif isinstance(expected, Atom) and isinstance(actual, Atom):
            is_same = expected.text == actual.text and (expected.kind == actual.kind or not self.strict)
            is_same = is_same and (expected.kind == "NoneType") == (actual.kind == "NoneType")
            yield Difference(path, PASSED) if is_same else _changed(path, expected, actual)
        elif (
            isinstance(expected, Record)
            and isinstance(actual, Record)
            and self._are_same_kind(expected, actual)
        ):
            yield from self._records(expected, actual, path)
        elif (
            isinstance(expected, Series)
            and isinstance(actual, Series)
            and self._are_same_kind(expected, actual)
        ):
            if len(expected.items) != len(actual.items):
                yield _changed(path, expected, actual)
                return
            for (key, one), other in zip(values.children(expected), actual.items):
                yield from self.walk(one, other, values.child_path(path, key))
        else:
            yield _changed(path, expected, actual)

    def _are_same_kind(self, expected: Record | Series, actual: Record | Series) -> bool:
        names = [getattr(each, "names", ()) for each in (expected, actual)]
        return (expected.kind == actual.kind or not self.strict) and (names[0] == names[1] or not all(names))

    def _records(self, expected: Record, actual: Record, path: str) -> Iterator[Difference]:
        left = dict(actual.items)
        for key, one in expected.items.items():
            # JSON and TOML have only string keys, so "0" also matches 0.
            other_form = key[1:] if key.startswith(OTHER_KEY) else OTHER_KEY + key
            twin = key if key in left or self.strict or other_form in expected.items else other_form
            if twin in left:
                yield from self.walk(one, left.pop(twin), values.child_path(path, twin))
            else:
                yield Difference(values.child_path(path, key), FAILED, f"missing; expected {describe(one)}.")
        for key, other in left.items():
            yield Difference(values.child_path(path, key), FAILED, f"not expected; got {describe(other)}.")

    def _numbers(self, expected: Numbers, actual: Numbers, path: str) -> Difference:
        libraries = expected.library, actual.library
        is_typed = self.strict or PYTHON not in libraries
        are_floats = all(format_of(each.dtype) for each in (expected, actual))
        are_both_real_or_complex = ("complex" in expected.dtype) == ("complex" in actual.dtype)
        is_mixed = self.mixes_floats and are_floats and are_both_real_or_complex
        if (
            expected.shape != actual.shape
            or (is_typed and expected.dtype != actual.dtype and not is_mixed)
            or (is_typed and expected.layout != actual.layout and libraries == (TORCH, TORCH))
            or (expected.library != PYTHON and is_whole(expected.dtype) and not is_whole(actual.dtype))
            or (self.strict and libraries[0] != libraries[1])
        ):
            return _changed(path, expected, actual)
        dtype = tolerance_dtype(expected, actual)
        allowed = tolerance(self.rules, path, dtype)
        return Difference.measured(path, dtype, actual.shape, allowed, measure(expected, actual, allowed))


def tolerance_dtype(expected: Numbers, actual: Numbers) -> str:
    """Return the dtype that selects the tolerance. That is the actual value's, unless it is plain Python."""
    if actual.library != PYTHON:
        forms = [format_of(each.dtype) for each in (expected, actual)]
        is_coarser = expected.library != PYTHON and forms[0] and forms[1] and forms[0].bits < forms[1].bits
        return expected.dtype if is_coarser else actual.dtype
    if expected.library != PYTHON:
        return expected.dtype
    return "float32" if actual.dtype == "float64" and came_from_float32(actual.data) else actual.dtype


def _regrouped(expected: Node, actual: Node) -> tuple[Node, Node]:
    """Nest dotted keys such as `0.weight` in the actual value, as reading `.npz` or safetensors does."""
    if not isinstance(actual, Record) or not isinstance(expected, (Record, Series)):
        return expected, actual
    heads = {str(key): item for key, item in values.children(expected)}
    prefixes = heads.keys() - actual.items.keys()
    split = [key for key in actual.items if key not in heads and key.partition(".")[0] in prefixes]
    if not split:
        return expected, actual
    groups: dict[str, Record] = {}
    for key in split:
        head, _, rest = key.partition(".")
        groups.setdefault(head, Record("dict", {})).items[rest] = actual.items[key]
    others = {key: actual.items[key] for key in actual.items.keys() - set(split)}
    return Record("dict", heads), Record(actual.kind, {**others, **groups})


def _in_form_of(node: Node, other: Node) -> Node:
    """Convert the node to the other's kind of container, if the two can hold the same content."""
    if isinstance(node, Numbers) and isinstance(other, Series) and node.shape:
        return Series("list", node.rows()) if node.shape[0] == len(other.items) else node
    if isinstance(node, Series) and isinstance(other, Record) and node.names:
        return Record(node.kind, dict(zip(node.names, node.items)))
    return node


def _changed(path: str, expected: Node, actual: Node) -> Difference:
    return Difference(path, FAILED, f"expected {describe(expected)}, got {describe(actual)}.")


def describe(node: Node) -> str:
    if isinstance(node, Atom):
        text = headline(repr(node.text) if node.kind == "str" else node.text, 80)
        return text if node.kind in ("str", "NoneType", "bytes", "set") else f"the {node.kind} {text}"
    if not isinstance(node, Numbers):
        return f"a {node.kind} of {plural(len(node.items), 'item')}"
    if node.library == PYTHON and not node.shape:
        return format_number(node.data[0], node.dtype)
    noun = {PYTHON: "list", TORCH: "tensor", NUMPY: "array"}[node.library]
    dtype = node.dtype.rstrip("0123456789") if noun == "list" else node.dtype
    words = " ".join(filter(None, (node.layout, dtype, noun)))
    return f"{'an' if words.startswith('i') else 'a'} {words} of shape {list(node.shape)}"
