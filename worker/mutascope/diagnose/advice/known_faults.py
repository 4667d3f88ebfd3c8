"""The tests that expose the faults which ordinary inputs and comparisons of values do not show."""

import ast
import re

from mutascope.diagnose.advice.conditions import lost_member, number
from mutascope.diagnose.advice.followed_edit import FollowedEdit
from mutascope.syntax import unparse
from mutascope.syntax.queries import last_name

_GRADIENTS = (
    "with inputs that require gradients",
    "compare the result's gradient for each input and parameter with a known value",
)
_NO_GRAPH = "with inputs that require gradients", "check that what it returns or stores does not require them"
_EVALUATION = (
    "after `eval()`, with any dropout above 0",
    "check that two calls agree and change no statistics",
)
_TWO_RANKS = "on two ranks with different data", ""
_TWO_STEPS = "for at least two steps", ""
#: How to call the function, and what to check, by operator. An empty check compares the result.
_BY_OPERATOR = {
    "drop-detach": _GRADIENTS,
    "insert-detach": _GRADIENTS,
    "drop-no-grad": _NO_GRAPH,
    "drop-copy": (
        "",
        "check that changing its inputs or its result in place afterwards leaves the other as it was",
    ),
    "make-in-place": (
        "with tensors or arrays as inputs",
        "check that they are unchanged afterwards, and that gradients can be computed through it",
    ),
    "drop-upcast": (
        "with float16, bfloat16 and integer inputs",
        "check the result's dtype, and its values against those for float32",
    ),
    "drop-cast": (
        "with float64, float16 and integer inputs, also mixed",
        "check the result's dtype and values",
    ),
    "drop-training-guard": _EVALUATION,
    "drop-eval": _EVALUATION,
    "drop-generator": (
        "twice with the same generator or seed but different global seeds",
        "check that the results are equal",
    ),
    "drop-all-reduce": _TWO_RANKS,
    "drop-set-epoch": (
        "for two epochs with a distributed sampler",
        "check that the order of the samples changes",
    ),
    "drop-zero-grad": _TWO_STEPS,
    "swap-steps": _TWO_STEPS,
    "drop-mask": (
        "with a mask that hides some positions",
        "check that the values there do not affect the result",
    ),
    "drop-last": (
        "with a number of samples that the batch size does not divide",
        "check the size of the last batch",
    ),
}
_BY_DECORATOR = {
    "no_grad|inference_mode": _NO_GRAPH,
    "property": ("", ""),
    "cache": ("twice with the same arguments", "check that both calls return the same object"),
    "staticmethod|classmethod": ("both on the class and on an instance", ""),
    "abstract": (
        "through a subclass that lacks it",
        "expect `TypeError` with `pytest.raises` when that is created",
    ),
    "wraps": ("", "check that the result has the `__name__` of the function that it wraps"),
}
_EPSILON = re.compile(r"(?<![a-z])(eps|epsilon|tiny)(?![a-z])", re.IGNORECASE)
#: A literal of less than this size is taken for an epsilon.
_SMALL = 1e-3


def known_step(edit: FollowedEdit) -> str:
    """The next step, if the kind of edit calls for a certain kind of test, and otherwise ""."""
    found, writer = edit.difference("expression"), edit.writer
    has_no_mask = edit.operator == "drop-mask" and "mask" not in writer.values_behind(edit.site.old)
    if edit.operator in _BY_OPERATOR and not has_no_mask:
        return writer.call(*_BY_OPERATOR[edit.operator])
    if edit.operator == "remove-decorator":
        general = "", f"check the behaviour that `{edit.old_text.strip().partition('(')[0]}` adds"
        return writer.call(
            *next((how for name, how in _BY_DECORATOR.items() if re.search(name, edit.old_text)), general)
        )
    handler = edit.site.source.parents.get(edit.site.old)
    if isinstance(handler, ast.ExceptHandler) and (lost := lost_member(edit.site.old, edit.site.new)):
        return writer.call(f"so that `{unparse(lost)}` is raised in the `try` before line {handler.lineno}")
    if _drops_strict_from_zip(edit):
        how = f"with {writer.values_behind(edit.site.old)} for which the `zip` at line {edit.line} gets"
        return writer.call(f"{how} sequences of unequal length", "expect `ValueError` with `pytest.raises`")
    if found and found["aspect"] == "requires_grad":
        return writer.call(*_GRADIENTS)
    return epsilon_step(edit) if found else ""


def _drops_strict_from_zip(edit: FollowedEdit) -> bool:
    old, new = edit.site.old, edit.site.new
    is_zip = isinstance(old, ast.Call) and last_name(old) == "zip"
    return is_zip and new is not None and "strict=True" in unparse(old) and "strict=True" not in unparse(new)


def epsilon_step(edit: FollowedEdit) -> str:
    """The next step for an edit of an epsilon, which matters only beside values as small as itself."""
    old, writer = edit.site.old, edit.writer
    operands = [old, *ast.iter_child_nodes(old), *(each.value for each in getattr(old, "keywords", ()))]
    is_named = _EPSILON.search(edit.site.parameter or (unparse(edit.target) if edit.target else ""))
    if not (is_named or "epsilon" in edit.operator or any(map(_is_epsilon, operands))):
        return ""
    guarded = None
    if isinstance(old, ast.BinOp) and isinstance(old.op, ast.Add):
        guarded = old.right if _is_epsilon(old.left) else old.left
    elif isinstance(old, ast.Call) and last_name(old).startswith(("clamp", "clip", "add")):
        guarded = (
            old.args[0]
            if len(old.args) + len(old.keywords) > 1 and old.args
            else getattr(old.func, "value", None)
        )
    rewritten = writer.inputs.rewritten(guarded) if guarded else None
    what = f"`{unparse(rewritten)}`" if rewritten else "the value that the epsilon protects"
    values = writer.values_behind(guarded) if guarded and not rewritten else "inputs"
    without = f"without `{edit.site.parameter}` and " if edit.site.parameter else ""
    how = f"{without}with {values} for which {what} is 0, or as small as the epsilon at line {edit.line}"
    return writer.call(how, "compare the results with known values, using a relative tolerance")


def _is_epsilon(node: ast.AST) -> bool:
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return bool(_EPSILON.search(unparse(node).rpartition(".")[2]))
    return 0 < abs(number(node) or 0) < _SMALL
