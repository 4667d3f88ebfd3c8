"""Edits to the existing tests, from the findings: a missing `assert`, or a tighter tolerance."""

import ast
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from mutascope.fix.codegen.literals import literal
from mutascope.fix.patch.imports import split_lines
from mutascope.report.sections.findings import Finding
from mutascope.syntax import try_parse, unparse
from mutascope.syntax.queries import DefinitionNode, FunctionNode
from mutascope.syntax.spans import NodeSpans, spans_of

#: The start offset, end offset and replacement text.
Change = tuple[int, int, str]
_MOCK = re.compile(r"Call `assert_(\w+)`\.")


@dataclass(frozen=True)
class FindingEdit:
    #: `assert`, `tolerance` or `assertion`.
    kind: str
    path: str
    #: The name of the outermost function around the edit.
    function: str
    changes: tuple[Change, ...]

    def overlaps(self, other: "FindingEdit") -> bool:
        spans = ((one, two) for one in self.changes for two in other.changes)
        return self.path == other.path and any(one[0] <= two[1] and two[0] <= one[1] for one, two in spans)

    def code(self, text: str) -> str:
        """Returns the changed lines as they are after the edit."""
        before = split_lines(text)
        return "".join(line for line in split_lines(applied(text, [self])) if line not in before)


def applied(text: str, edits: Iterable[FindingEdit]) -> str:
    changes = {change for edit in edits for change in edit.changes}  # two edits may add the same import
    for start, end, replacement in sorted(changes, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def edits_for(finding: Finding, text: str) -> list[FindingEdit]:
    """Returns the edits that could resolve a finding, likeliest first. `text` is its file's content."""
    path, line = finding.path, finding.line or 0
    file = spans_of(text)
    around = _statements_at(file, line)
    if not around or isinstance(around[-1], DefinitionNode):
        return []
    statement = around[-1]
    if finding.rule == "discarded-check":
        kind, ways = "assert", _assertions(file, statement, finding.next_step)
    else:
        old, new = _terms(finding.tolerance), _terms(finding.proposal)
        kind, ways = "tolerance", _tolerances(file, statement, old, new)
    function = next((each.name for each in around if isinstance(each, FunctionNode)), "")
    found = []
    for changes in dict.fromkeys(tuple(each) for each in ways if each):
        edit = FindingEdit(kind, path, function, changes)
        edited = applied(text, [edit])
        if edited != text and try_parse(edited):
            found.append(edit)
    return found


def _statements_at(file: NodeSpans, line: int) -> list[ast.stmt]:
    """Returns the statements that span a line, outermost first."""
    statements = (node for node in ast.walk(file.tree) if isinstance(node, ast.stmt))
    return [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]


def _assertions(file: NodeSpans, statement: ast.stmt, step: str) -> Iterator[list[Change]]:
    start, end = file.span(statement)
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]):
            line = file.lines[(statement.end_lineno or 1) - 1]
            rest = file.offset(statement.end_lineno, 0) + len(line.rstrip("\r\n"))
            margin = file.text[file.offset(statement.lineno, 0) : start]
            newline = "\r\n" if line.endswith("\r\n") else "\n"
            for suffix in ("", ".all()"):
                yield [(rest, rest, f"{newline}{margin}assert {name}{suffix}")]
        case ast.Expr(ast.Call(func=ast.Attribute() as function)) if found := _MOCK.fullmatch(step):
            at = file.span(function)[1] - len(found[1])
            yield [(at, at, "assert_")]
        case ast.Expr(ast.Attribute()) if step == "Call it.":
            yield [(end, end, "()")]
        case ast.Expr(ast.ListComp()):
            yield [(start, start, "assert all("), (end, end, ")")]
        case ast.Expr(ast.Tuple(elts=[check, *rest_])) if file.text[start] != "(":
            yield [(start, start, "assert ")] + ([] if rest_ else [(file.span(check)[1], end, "")])
        case ast.Expr(ast.Call() as call) if "approx" in step and len(call.args) == 2:
            actual, expected = map(file.span, call.args)
            name = file.text[slice(*file.span(call.func))]
            yield [(start, expected[0], f"assert {file.text[slice(*actual)]} == {name}(")]
        case ast.Expr(ast.Call() | ast.Compare() | ast.BoolOp() | ast.UnaryOp() | ast.Attribute() as value):
            yield [(start, start, "assert ")]
            is_call = isinstance(value, ast.Call)  # the comparison may return an array, which needs `.all()`
            opening, closing = ("assert ", ".all()") if is_call else ("assert (", ").all()")
            yield [(start, start, opening), (end, end, closing)]


def _spelled(value: float) -> str:
    text = f"{value:.3e}".replace("e-0", "e-")
    return re.sub(r"\.?0*e", "e", text) if value < 0.01 else literal(value)


def _terms(tolerance: str) -> dict[str, float]:
    pairs = re.findall(r"(\w+)=(-?[\d.]+(?:e[-+]?\d+)?)", tolerance)
    with contextlib.suppress(ValueError):
        return {name: float(value) for name, value in pairs}
    return {}


def _tolerances(
    file: NodeSpans, statement: ast.stmt, old: dict[str, float], new: dict[str, float]
) -> Iterator[list[Change]]:
    """Yields one edit for each place where the tolerance may be written, since that is not known."""
    new = {name: value for name, value in new.items() if old.get(name) != value}
    is_count = {name for name in new if name in ("decimal", "places", "significant", "ndigits")}
    texts = {name: str(int(value)) if name in is_count else _spelled(value) for name, value in new.items()}
    calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
    keywords = {each.arg: each.value for call in calls for each in call.keywords if each.arg in new}
    changes = [(*file.span(value), texts[str(name)]) for name, value in keywords.items()]
    missing = [name for name in new if name not in keywords]
    if not missing:
        yield changes
        return
    scopes = [node for node in _statements_at(file, statement.lineno) if isinstance(node, FunctionNode)]
    nodes = ast.walk(scopes[0] if scopes else statement)
    assignments = [node for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign))]
    before = [node for node in assignments if node.lineno < statement.lineno]
    for places in ([statement], sorted(before, key=lambda node: -node.lineno)):
        constants = [node for place in places for node in _constants(place)]
        found = []
        for name in missing:
            if same := next((each for each in constants if each.value == old.get(name)), None):
                constants.remove(same)
                found.append((*file.span(same), texts[name]))
        if len(found) == len(missing):
            yield changes + found
    for inner in ast.walk(statement) if missing == ["tolerance"] else ():
        if isinstance(inner, ast.Compare) and len(inner.ops) == 1:
            bound = inner.comparators[0] if isinstance(inner.ops[0], (ast.Lt, ast.LtE)) else inner.left
            yield [(*file.span(bound), texts["tolerance"])]
    for call in (
        call for call in calls if re.search("(?i)close|approx|assert|check|near", unparse(call.func))
    ):
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        if given:
            last = max(file.span(each)[1] for each in given)
            # Insert after any closing parentheses around the last argument.
            closing = re.match(r"[ )]*(?=\))", file.text[last : file.span(call)[1]])
            at = last + len(closing[0] if closing else "")
            yield [*changes, (at, at, "".join(f", {name}={texts[name]}" for name in missing))]


def _constants(statement: ast.stmt) -> list[ast.Constant]:
    """Returns the number literals, last first, since a tolerance usually follows the values."""
    found = [node for node in ast.walk(statement) if isinstance(node, ast.Constant)]
    numbers = [node for node in found if type(node.value) in (int, float)]
    return sorted(numbers, key=lambda node: (node.lineno, node.col_offset), reverse=True)
