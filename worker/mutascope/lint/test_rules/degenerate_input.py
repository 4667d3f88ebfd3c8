"""`degenerate-input`: a check on values whose every tensor input is all ones or all zeros."""

import ast
import math
import re
from collections.abc import Iterator
from functools import cached_property

from mutascope.lint.analysis.arrays import ArrayFacts, Arrays
from mutascope.lint.analysis.comparisons import comparisons
from mutascope.lint.analysis.names import ExternalName, NameOrigin, NameResolver
from mutascope.lint.analysis.scopes import CodeScope
from mutascope.lint.analysis.values import MAX_DEPTH, LocalValues
from mutascope.lint.flaws import Flaw
from mutascope.syntax.queries import last_name, strings, words

#: In a test's name, these say that its inputs are meant so, or that values are not its concern.
_DELIBERATE = re.compile(
    r"zeros?|ones|const\w*|uniform|unit|identi\w+|same|equal|perfect|empty|edge|degenerate\w*|trivial|flat|ties?"
    r"|shapes?|dtypes?|devices?|errors?|raises?|invalid|nans?|inf|finite|stab\w+|origin|null|black|white|blank"
    r"|silen\w+|no|none|limits?|large|sizes?|init\w*|homogeneous"
)
#: What is read from a tensor without looking at its values.
_OUTLINE = frozenset(
    {"shape", "size", "dtype", "device", "ndim", "dim", "numel", "len", "type", "requires_grad", "isinstance"}
)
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
            return  # it is about which object goes where
        for each in compared:
            sides = [self._call_behind(side) for side in (each.actual, each.expected)]
            # Two runs of the code on the same inputs are a check of something else, such as saving.
            if each.api not in ("<=", ">=") and sum(map(bool, sides)) == 1:
                call, wanted = (
                    sides[0] or sides[1],
                    self._arrays.of(each.expected if sides[0] else each.actual),
                )
                if not any(array.fill for array in self.uniform.values()) and not (
                    wanted and wanted.fill == 0
                ):
                    continue  # zeros are there to lay bare what else goes into the result
                fills = sorted({"ones" if array.fill else "zeros" for array in self.uniform.values()})
                message = (
                    f"Every tensor that it passes in is all {' or all '.join(fills)}, "
                    "so code that mixes up elements, axes or arguments can give the same result."
                )
                step = "Use inputs whose elements differ, such as seeded random values."
                line = min(
                    self._values.follow(node).lineno for node in self._arguments(call) if node in self.uniform
                )
                yield Flaw("degenerate-input", self._function.file, line, message, step)
                return

    @cached_property
    def uniform(self) -> dict[ast.expr, ArrayFacts]:
        """The tensors that it hands to other code, if all of them are uniform."""
        calls = self._function.body.all(ast.Call)
        if not any(last_name(call) in _MAKERS for call in calls):
            return {}
        found = {}
        for call in filter(self._is_under_test, calls):
            for node in self._arguments(call):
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
        # A file that is read by itself has its product among the libraries.
        top = target.name.partition(".")[0]
        return (
            "." in target.name
            and top not in ("torch", "numpy", "jax", "pytest", "math", "tensorflow")
            and not self._arrays.of(call)
        )

    def _arguments(self, call: ast.Call | None) -> list[ast.expr]:
        given = [*call.args, *(keyword.value for keyword in call.keywords)] if call else []
        return [
            item
            for each in given
            for item in (each.elts if isinstance(each, ast.List | ast.Tuple) else [each])
        ]

    def _is_setting(self, node: ast.expr) -> bool:
        """Whether it surely is no tensor with other contents."""
        node = self._values.follow(node)
        return (
            isinstance(node, ast.Constant)
            or self._values.number(node) is not None
            or (isinstance(node, ast.Attribute) and bool(self._names.dotted(self._function, node)))
            or (isinstance(node, ast.Call) and self._is_under_test(node) and bool(self._arguments(node)))
        )

    def _call_behind(self, node: ast.expr) -> ast.Call | None:
        """The call on uniform inputs whose values these are."""
        for _ in range(MAX_DEPTH):
            node = self._values.follow(node)
            # What is fetched by a key has mostly been stored, not computed.
            if last_name(node) in _OUTLINE or (isinstance(node, ast.Subscript) and strings(node.slice)):
                break
            if isinstance(node, ast.Call) and any(each in self.uniform for each in self._arguments(node)):
                return node
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                node = node.func.value
            elif isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr == "data"):
                node = node.value
        return None
