"""Advice for a mutant whose changed value was lost before it reached a test."""

import ast

from mutascope.diagnose.advice import conditions
from mutascope.diagnose.advice.followed_edit import FollowedEdit
from mutascope.diagnose.advice.known_faults import known_step
from mutascope.diagnose.advice.same_value import check_step, weak_input_step
from mutascope.diagnose.advice.steps import Advice, StepWriter
from mutascope.diagnose.advice.value_flow import value_flow
from mutascope.probe.follow_protocol import Difference
from mutascope.syntax import unparse
from mutascope.syntax.queries import last_name, line_of

#: A summary leaves out a call that is longer than this.
_LONGEST_CALL = 70


def advise(edit: FollowedEdit) -> Advice:
    found = edit.difference("expression") or edit.trail["differences"]["function"]
    reason, step, is_minor = _loss(edit, found)
    summary = f"{_change(edit, found)}, but {reason}."
    if edit.weaknesses:
        summary += f" {edit.weaknesses[0].message}"
    return Advice(summary, known_step(edit) or check_step(edit) or step, is_minor)


def _change(edit: FollowedEdit, found: Difference) -> str:
    where = f"In `{found['call']}`, " if 0 < len(found["call"]) <= _LONGEST_CALL else ""
    if found["aspect"] == "count":
        return f"{edit.name} was evaluated {found['mutant']} instead of {found['original']}"
    if all(found[side][-1].isdigit() for side in ("original", "mutant")) and found["aspect"] == "value":
        return f"{where}`{edit.named(found)}` went from {found['original']} to {found['mutant']}"
    return f"{where}`{edit.named(found)}` was {found['mutant']} instead of {found['original']}"


def _loss(edit: FollowedEdit, found: Difference) -> Advice:
    """The summary here is only the reason, which follows "but"."""
    site, writer = edit.site, edit.writer
    wanted = []
    if site.hook == "truth" and isinstance(site.old, ast.expr) and found["original"] in ("True", "False"):
        truth = found["original"] == "True"
        own = conditions.telling_apart(site.old, site.new) or conditions.with_truth(site.old, truth)
        wanted = [conditions.deciding(site.source, site.old, own)[0]]
    if edit.difference("function") and len(writer.inputs.functions) == 1:
        reason = f"the code that calls `{writer.name}` gave the tests the same results"
        return Advice(reason, writer.call(_with_default(edit, f"directly {writer.phrase(wanted)}".strip())))
    if wanted:
        also = f"and with data on which the other branch at line {edit.line} would give another result"
        return Advice("the other branch gave the same results", writer.meeting(wanted, also=also))
    how = f"with many more {writer.values_behind(site.old)}, out to the ends of their ranges"
    step = weak_input_step(edit) or writer.call(
        _with_default(edit, f"{how}, so that line {edit.line} matters")
    )
    return _loss_in_source(edit) or Advice("the difference never reached the tests", step)


def _writer_at(edit: FollowedEdit, node: ast.AST) -> StepWriter:
    return StepWriter(edit.site.source, node, left_out=edit.site.parameter)


def _with_default(edit: FollowedEdit, how: str) -> str:
    return f"{how}, and without the argument `{edit.site.parameter}`" if edit.site.parameter else how


def _loss_in_source(edit: FollowedEdit) -> Advice | None:
    source, flow = edit.site.source, value_flow(edit.site, edit.ran)
    if flow.is_unread:
        step = f"Remove the unused value at {source.path}:{edit.line}, or mark the mutant as equivalent."
        return Advice("nothing reads it", step, is_minor=True)
    if flow.goes_on:
        return None
    for use in flow.unreached:
        if way := conditions.leading_to(source, use, edit.ran):
            writer = _writer_at(edit, use)
            step = writer.call(_with_default(edit, writer.phrase(way)))
            return Advice(f"no test runs line {line_of(use)}, which reads it", step)
    if flow.comparisons:
        return _only_compared(edit, flow.comparisons[0], is_alone=not flow.limits)
    if flow.limits:
        limit, writer = flow.limits[0], _writer_at(edit, flow.limits[0])
        what = f"`{last_name(limit)}` at line {limit.lineno}"
        how = f"with {writer.values_behind(limit)} for which line {edit.line} decides the result of {what}"
        if limit.lineno == edit.line:
            how = f"with {writer.values_behind(limit)} that lie inside, at and beyond the limit of {what}"
        return Advice(f"the difference was lost in {what}", writer.call(_with_default(edit, how)))
    how = f"with {edit.writer.values_behind(edit.site.old)} of other shapes and dtypes"
    return Advice("none of its elements is read", edit.writer.call(how), True) if flow.layouts else None


def _only_compared(edit: FollowedEdit, comparison: ast.Compare, is_alone: bool) -> Advice:
    source, left, right = edit.site.source, comparison.left, comparison.comparators[0]
    writer, line = _writer_at(edit, comparison), comparison.lineno
    sides = writer.inputs.rewritten(left), writer.inputs.rewritten(right)
    if not isinstance(comparison.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
        how = f"with {writer.values_behind(comparison)} for each outcome of the comparison at line {line}"
    elif sides[0] and sides[1]:
        how = f"with inputs at and near `{unparse(conditions.equal(sides[0], sides[1]))}`"
    else:
        how = f"with {writer.values_behind(comparison)} for which both sides at line {line} are about equal"
    _, error = conditions.deciding(source, comparison, conditions.with_truth(comparison, True))
    outcome = "warn" if error == conditions.WARNS else "raise an error"
    check = "" if error is None else f"check which of them {outcome}"
    reason = f"it is {'only' if is_alone else 'then'} compared, at line {line}"
    is_sign = 0 in (conditions.number(left), conditions.number(right)) and is_alone and "near" in how
    return Advice(
        "only its sign is used" if is_sign else reason, writer.call(_with_default(edit, how), check)
    )
