"""`degenerate-input`: a check on values whose every tensor input is all ones or all zeros."""

import ast
import math
import re
from collections.abc import Iterator
from functools import cached_property

from mutascope.lint.analysis.arrays import ArrayFacts, Arrays
from mutascope.lint.analysis.comparisons import comparisons
from mutascope.lint.analysis.names import ExternalName, NameOrigin, NameResolver
from mutascope.lint.analysis.values import MAX_DEPTH, LocalValues
from mutascope.lint.flaws import Flaw
from mutascope.report.sections.findings import NOTE
from mutascope.syntax.queries import arguments, elements, last_name, strings, words
from mutascope.syntax.scopes import CodeScope
from mutascope.text import vocabulary

#: A test with such a word in its name is not reported: its uniform inputs are deliberate or harmless.
_DELIBERATE = re.compile(
    r"zeros?|ones|const\w*|uniform|unit|identi\w+|same|equal|perfect|empty|edge|degenerate\w*|trivial|flat|ties?"
    r"|shapes?|dtypes?|devices?|errors?|raises?|invalid|nans?|inf|finite|stab\w+|origin|null|black|white|blank"
    r"|silen\w+|no|none|limits?|large|sizes?|init\w*|homogeneous"
)
#: Attributes and functions that read a tensor's metadata, and not its values.
_METADATA = vocabulary("shape size dtype device ndim dim numel len type requires_grad isinstance")
_MAKERS = frozenset({"ones", "zeros"})


class UniformInputs:
    def __init__(self, names: NameResolver, function: CodeScope) -> None:
        self._names, self._function = names, function
        self._values = LocalValues(names, function)
        self._arrays = Arrays(self._values)

    def flaws(self, checks: list[ast.AST]) -> Iterator[Flaw]:
        if not self.uniform or any(map(_DELIBERATE.fullmatch, words(self._function.name))):
            return
        if re.search(r"\b(?:constant|uniform|degenerate|edge case|all[ -]zeros)", self._function.remarks):
            return
        compared = [each for check in checks for each in comparisons(self._values, check) if each]
        if any(each.api in ("is", "assertIs") for each in compared):
            return  # the test is about identity, not values
        fills = sorted({"ones" if array.fill else "zeros" for array in self.uniform.values()})
        for each in compared:
            actual, expected = self._call_behind(each.actual), self._call_behind(each.expected)
            # Comparing two calls on the same inputs tests something else, such as saving and loading.
            if each.api in ("<=", ">=") or bool(actual) == bool(expected):
                continue
            wanted = self._arrays.of(each.expected if actual else each.actual)
            if fills == ["zeros"] and not (wanted and wanted.fill == 0):
                continue  # zero inputs isolate the other terms of the result
            message = (
                f"Every tensor that it passes in is all {' or all '.join(fills)}, "
                "so code that mixes up elements, axes or arguments can give the same result."
            )
            step = "Use inputs whose elements differ, such as seeded random values."
            inputs = (node for node in _inputs(actual or expected) if node in self.uniform)
            line = min(self._values.follow(node).lineno for node in inputs)
            yield Flaw("degenerate-input", self._function.file, line, message, step, NOTE)
            return

    @cached_property
    def uniform(self) -> dict[ast.expr, ArrayFacts]:
        """The tensors that the test passes to tested code, if each is all ones or all zeros. Else empty."""
        calls = self._function.body.all(ast.Call)
        if not any(last_name(call) in _MAKERS for call in calls):
            return {}
        found = {}
        for call in filter(self._is_under_test, calls):
            for node in _inputs(call):
                array = self._arrays.of(node)
                is_list = isinstance(self._values.follow(node), ast.List | ast.Tuple)
                if array and array.shape != () and not is_list:
                    if array.fill not in (0, 1):
                        return {}
                    if array.shape is None or -1 in array.shape or math.prod(array.shape) > 1:
                        found[node] = array
                elif not self._is_setting(node) and not last_name(call)[:1].isupper():
                    return {}
        return found

    def _is_under_test(self, call: ast.Call) -> bool:
        target = self._names.targets(self._function, call.func)[0]
        if last_name(call).startswith("assert") or last_name(call) in ("backward", "allclose", "equal", "to"):
            return False
        if isinstance(call.func, ast.Attribute) and self._arrays.of(call.func.value):
            return False
        if not isinstance(target, ExternalName) or target.origin is not NameOrigin.LIBRARY:
            return True
        # If a test file is linted without its project, the tested code looks like a library.
        top, _, rest = target.name.partition(".")
        is_known = top in ("torch", "numpy", "jax", "pytest", "math", "tensorflow")
        return bool(rest) and not is_known and not self._arrays.of(call)

    def _is_setting(self, node: ast.expr) -> bool:
        """Return whether the argument is an option, like `2` or `torch.float32`, or a call of tested code."""
        node = self._values.follow(node)
        return (
            isinstance(node, ast.Constant)
            or self._values.number(node) is not None
            or (isinstance(node, ast.Attribute) and bool(self._names.dotted(self._function, node)))
            or (isinstance(node, ast.Call) and self._is_under_test(node) and bool(_inputs(node)))
        )

    def _call_behind(self, node: ast.expr) -> ast.Call | None:
        """Return the call on uniform inputs that produced this value, if there is one."""
        for _ in range(MAX_DEPTH):
            node = self._values.follow(node)
            # A value that is looked up by a string key has usually been stored, not computed.
            if last_name(node) in _METADATA or (isinstance(node, ast.Subscript) and strings(node.slice)):
                break
            if isinstance(node, ast.Call) and any(each in self.uniform for each in _inputs(node)):
                return node
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                node = node.func.value
            elif isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr == "data"):
                node = node.value
        return None


def _inputs(call: ast.Call | None) -> list[ast.expr]:
    return [item for each in arguments(call) for item in elements(each)]
