"""cosmic-ray's dump and session file, which hold the same work items and results."""

from typing import Any

from mutascope.report.fields import count, field, parse_json, typed
from mutascope.report.importers.edits import shared_ends, shared_tokens
from mutascope.report.importers.hunks import Diff, Hunk, diff_in
from mutascope.report.importers.partial import PartialReport, Verdict, agree, learn, name_operator, verdict_of
from mutascope.report.importers.safe_sqlite import Database
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Mutant, Position, Report, Status
from mutascope.text import headline

TOOL = "cosmic-ray"
TABLES = {"work_items", "mutation_specs", "work_results"}
DUMP_MARK = r'\[\s*\{\s*"(?:job_id|mutations|module_path)"'
PENDING: Verdict = (Status.PENDING, "")

_DIFF_TITLE = "--- mutation diff ---"
_VERDICTS: dict[str, Verdict] = {
    "killed": (Status.KILLED, ""),
    "survived": (Status.SURVIVED, ""),
    "incompetent": (Status.RUNTIME_ERROR, "incompetent"),
    "exception": (Status.RUNTIME_ERROR, "the worker raised an exception"),
    "abnormal": (Status.RUNTIME_ERROR, "the worker ended abnormally"),
    "no-test": (Status.RUNTIME_ERROR, "the worker found nothing to mutate"),
    "skipped": (Status.IGNORED, "skipped"),
}


def verdict(worker: str, test: str, output: str = "") -> Verdict:
    """Takes outcomes as `killed`, `KILLED` or `TestOutcome.KILLED`."""
    worker, test = (word.rpartition(".")[2].lower().replace("_", "-") for word in (worker, test))
    status, reason = verdict_of(test if worker == "normal" else worker, _VERDICTS)
    if status is Status.KILLED and output.strip() == "timeout":
        return Status.TIMEOUT, ""
    if reason and output.strip():
        reason += ": " + headline(output.strip().rpartition("\n")[2])
    return status, reason


def find_diff(text: str) -> Diff | None:
    _, title, rest = text.partition(_DIFF_TITLE)
    return diff_in(rest) if title else None


def read_dump(text: str) -> Report:
    found = PartialReport(TOOL)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            pair = parse_json(line)
        except ValueError:
            raise ValueError(
                f"entry {number:,} is not one whole line of JSON, so it is cut short or was edited"
            ) from None
        if type(pair) is not list or len(pair) != 2:
            raise ValueError(f"entry {number:,} is not a work item with its result")
        item, result = pair
        # Before 8.0, a work item was its own single mutation.
        _add(found, field(item, "job_id", str), field(item, "mutations", list, None) or [item], result)
    return _finish(found)


def read_session(database: Database) -> Report:
    found = PartialReport(TOOL)
    mutations: dict[str, list[Any]] = {}
    for row in database.rows("mutation_specs"):
        for end in ("start_pos", "end_pos"):
            row[end] = [count(row, f"{end}_row"), count(row, f"{end}_col")]
        mutations.setdefault(field(row, "job_id", str), []).append(row)
    agree("work items", sum(1 for _ in database.rows("work_items")), len(mutations))
    for result in database.rows("work_results"):
        key = field(result, "job_id", str)
        if key not in mutations:
            raise ValueError(f"the result {key[:80]!r} has no work item")
        _add(found, key, mutations.pop(key), result)
    for key, pending in mutations.items():
        _add(found, key, pending, None)
    return _finish(found)


def _finish(found: PartialReport) -> Report:
    for file in found.report.files.values():
        file.mutants.sort(
            key=lambda mutant: (mutant.operator, mutant.replacement, mutant.id)
        )  # not as they ran
    return found.finish()


def _add(found: PartialReport, key: str, mutations: list[Any], result: Any) -> None:
    spec, outcome, diff = mutations[0], PENDING, None
    if result is not None:
        words = field(result, "test_outcome", str, ""), field(result, "output", str, "")
        outcome = verdict(field(result, "worker_outcome", str), *words)
        diff = find_diff(field(result, "diff", str, ""))
    path, start, end = field(spec, "module_path", str), _point(spec, "start_pos"), _point(spec, "end_pos")
    if end < start:
        raise ValueError(f"mutant {key[:80]!r} ends before it starts")
    mutant = found.add(path, key, outcome, start.line)
    name_operator(mutant, field(spec, "operator_name", str, ""))
    mutant.function = field(spec, "definition_name", str, "")
    if diff:
        found.show(path, mutant, diff)
        if len(diff.hunks) == 1:
            _narrow(mutant, diff.hunks[0], start, end)
    else:
        mutant.start, mutant.end = start, end
        learn(mutant, Lack.COLUMNS)


def _point(spec: Any, name: str) -> Position:
    """Its column counts from 1, but in characters."""
    point = field(spec, name, list)
    if len(point) != 2 or min(typed(number, name, int) for number in point) < 0:
        raise ValueError(f"{name!r} should be a line and a column")
    return Position(int(point[0]), int(point[1]) + 1)


def _narrow(mutant: Mutant, hunk: Hunk, start: Position, end: Position) -> None:
    """From whole lines to the stated span, widened where the edit also moved blanks beside it."""
    old, new = ("".join(line + "\n" for line in hunk.side(sign)) for sign in "-+")
    lines, above = Lines(old), hunk.first_line - 1
    if not above < start.line == mutant.start.line <= end.line <= above + len(lines.lines):
        head, tail = shared_tokens(old, new)
    else:
        low, high = (lines.starts[point.line - above - 1] + point.column - 1 for point in (start, end))
        head = min(low, shared_ends(old, new)[0])
        tail = max(0, min(len(old) - high, shared_ends(old[head:][::-1], new[head:][::-1])[0]))
    first, last = lines.position(head), lines.position(len(old) - tail)
    if first.line + above == mutant.start.line:
        mutant.start, mutant.end = (Position(point.line + above, point.column) for point in (first, last))
        mutant.replacement = new[head : len(new) - tail]
        learn(mutant, Lack.COLUMNS)
