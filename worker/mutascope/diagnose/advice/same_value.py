"""Advice for a mutant whose expression had the original's value on every input: which input is missing."""

import ast

from mutascope.diagnose.advice import conditions
from mutascope.diagnose.advice.followed_edit import FollowedEdit
from mutascope.diagnose.advice.known_faults import known_step
from mutascope.diagnose.advice.steps import Advice, listed
from mutascope.probe.follow_protocol import VARIES
from mutascope.syntax import unparse
from mutascope.syntax.queries import arguments, last_name, quoted

#: An expression that is longer than this is not written out twice, with and without the edit.
_LONGEST = 60


def advise(edit: FollowedEdit) -> Advice:
    summary = _summary(edit)
    if edit.weaknesses:
        summary += f" {edit.weaknesses[0].message}"
    return Advice(summary, step_for(edit))


def _summary(edit: FollowedEdit) -> str:
    site, hits, always = edit.site, edit.trail["hits"], edit.trail["always"]
    calls = {1: "The only call", 2: "Both calls"}.get(hits, f"All {hits:,} calls")
    times = {1: "the one time", 2: "both times"}.get(hits, f"all {hits:,} times") + " that it ran"
    if site.parameter:
        return f"{calls} passed `{site.parameter}`, so its default was never used."
    if site.hook == "body":
        return (
            f"{calls} of `{edit.writer.name}` ended with the same result and variables as without the mutant."
        )
    if not hits:
        return f"No test evaluates {quoted(site.old)}."
    match site.old:
        case ast.Compare(left=ast.Name(id=name), ops=[relation], comparators=[ast.Constant(value=None)]):
            was_given = always == str(isinstance(relation, ast.IsNot | ast.NotEq))
            if was_given and edit.writer.inputs.is_as_passed(name):
                return f"{calls} passed `{name}`."
    if site.is_statement:
        return f"{quoted(site.old)} had the same effect as the mutant {times}."
    if always:
        return f"{quoted(site.old, 80)} was {always} {times}, with the mutant too."
    return f"{quoted(site.old, 80)} had the same value as the mutant {times}."


def step_for(edit: FollowedEdit) -> str:
    """A test in which the mutant's expression gets another value. It needs only the source."""
    site, writer = edit.site, edit.writer
    if site.parameter:
        return writer.without_defaults()
    if step := known_step(edit) or check_step(edit) or _of_keyword(edit):
        return step
    wanted = conditions.telling_apart(site.old, site.new)
    if wanted and wanted.truth is not None:
        wanted, error = conditions.deciding(site.source, site.old, wanted)
        return writer.meeting([wanted], error)
    if edit.is_unreached:
        return writer.call("")
    if edit.trail["obstacle"] == VARIES:
        return writer.call(
            f"with a fixed seed, or with the clock or whatever else line {edit.line} reads replaced"
        )
    if wanted and not edit.weaknesses:
        # That an operand is not 0 goes without saying, unless it is an input by itself.
        first, *rest = conditions.terms_of(wanted.condition)
        rest = [
            each
            for each in rest
            if isinstance(getattr(writer.inputs.rewritten(each), "left", None), ast.Name)
        ]
        return writer.meeting([wanted._replace(condition=conditions.all_of([first, *rest]))])
    return weak_input_step(edit) or writer.call(_differing_inputs(edit))


def weak_input_step(edit: FollowedEdit) -> str:
    if not edit.weaknesses:
        return ""
    weakness = edit.weaknesses[0]
    if weakness.unwanted is None:
        return edit.writer.call(weakness.remedy)
    node, value = weakness.unwanted
    condition = ast.Compare(node, [ast.NotEq()], [ast.Constant(value)])
    return edit.writer.meeting([conditions.Wanted(condition, f"no operand at line {edit.line} is {value}")])


def _differing_inputs(edit: FollowedEdit) -> str:
    """Describes the inputs on which the edit matters, in the most general way."""
    old, new, writer = edit.site.old, edit.site.new, edit.writer
    is_none = isinstance(new, ast.Constant) and new.value is None
    if is_none and isinstance(edit.site.source.parents.get(old), ast.Return):
        return f"so that line {edit.line} returns a value other than None"
    if isinstance(new, ast.Pass) and isinstance(edit.target, ast.Attribute | ast.Subscript):
        what = "its target" if edit.mentions_locals(unparse(edit.target)) else edit.name
        return (
            f"when {what} holds a different value from the one that line {edit.line} assigns, "
            "such as after other calls"
        )
    if writer.function is None and isinstance(edit.target, ast.Name):
        return f"with inputs whose results depend on the exact value of {edit.name}"
    if isinstance(old, ast.expr) and isinstance(new, ast.expr) and not isinstance(old, ast.Constant):
        one, other = writer.inputs.rewritten(old), writer.inputs.rewritten(new)
        if one and other and unparse(one) != unparse(other) and len(unparse(one)) <= _LONGEST:
            return f"with inputs for which `{unparse(one)}` differs from `{unparse(other)}`"
    values = writer.values_behind(old)
    before, after = (" ".join(text.split()) for text in (edit.old_text, edit.candidate.mutant.replacement))
    if after in ("", "pass") or edit.mentions_locals(f"{before} {after}") or len(before + after) > 80:
        called = (
            last_name(old.value if isinstance(old, ast.Expr) else old)
            if isinstance(old, ast.Call | ast.Expr)
            else ""
        )
        what = f"`{called}`" if called and not edit.mentions_locals(called) else "the code"
        if is_none:
            return f"with {values} for which the value at line {edit.line} is not None"
        return f"with {values} for which {what} at line {edit.line} makes a difference"
    return f"with {values} for which it matters that line {edit.line} has `{before}` and not `{after}`"


def _of_keyword(edit: FollowedEdit) -> str:
    """The step for a keyword argument that is no longer passed on."""
    old, new, writer = edit.site.old, edit.site.new, edit.writer
    if not (isinstance(old, ast.Call) and isinstance(new, ast.Call) and last_name(old) == last_name(new)):
        return ""
    kept = {each.arg for each in new.keywords}
    dropped = [each for each in old.keywords if each.arg not in kept]
    if len(dropped) != 1 or not dropped[0].arg or not writer.inputs.behind(dropped[0].value):
        return ""
    default = f"the default of `{dropped[0].arg}` in `{last_name(old)}`"
    value = writer.inputs.rewritten(dropped[0].value)
    if value:
        return writer.call(f"with `{unparse(value)}` other than {default}")
    return writer.call(
        f"with {writer.values_behind(dropped[0].value)} for which that argument differs from {default}"
    )


def check_step(edit: FollowedEdit) -> str:
    """The step for an edit of a call that is made only to reject bad input."""
    old, writer = edit.site.old, edit.writer
    statement = old if isinstance(old, ast.Expr) else edit.site.source.parents.get(old)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not isinstance(call, ast.Call) or not (conditions.is_check(call) or _raises(edit, call)):
        return ""
    given = [each for each in arguments(call) if not isinstance(each, ast.Constant | ast.JoinedStr)]
    if (
        isinstance(edit.site.new, ast.Pass)
        and given
        and isinstance(given[0], ast.Compare | ast.BoolOp | ast.UnaryOp)
    ):
        return writer.meeting([conditions.with_truth(given[0], False)], "Exception")
    values, name = writer.values_behind(*given), f"`{last_name(call)}` at line {edit.line}"
    if isinstance(edit.site.new, ast.Pass):
        return writer.call(f"with {values} that {name} rejects", "expect the error with `pytest.raises`")
    bounds = [f"`{unparse(each)}`" for each in arguments(call) if conditions.number(each) is not None]
    near = f", at and next to {listed(bounds)}" if bounds else ""
    return writer.call(
        f"with {values} that {name} only just accepts or rejects{near}",
        "check each error and its message with `pytest.raises`",
    )


def _raises(edit: FollowedEdit, call: ast.Call) -> bool:
    """Whether the project's functions of this name do nothing but raise under some conditions."""
    functions = edit.definitions.functions_named(last_name(call))
    kinds = {type(node) for each in functions for node in ast.walk(each)}
    has_effect = any(
        isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        for each in functions
        for node in ast.walk(each)
    )
    return bool(kinds & {ast.Raise, ast.Assert}) and not has_effect
