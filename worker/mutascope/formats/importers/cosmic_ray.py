"""Reads cosmic-ray's session file, its dump, and the output of `cr-xml` and `cr-report`."""

import re
from collections import Counter
from typing import Any
from xml.etree.ElementTree import Element

from msgspec import Struct

from mutascope.formats.importers.common.diffs import ParsedDiff, ParsedHunk, diff_in, shared_tokens
from mutascope.formats.importers.common.partial import (
    ImportedStatus,
    PartialReport,
    check_count,
    learn,
    name_operator,
    status_of,
)
from mutascope.formats.importers.common.safe_sqlite import UntrustedDatabase
from mutascope.formats.importers.common.safe_xml import attribute, number
from mutascope.json_input import Count, convert, parse_json
from mutascope.report.diff import old_and_new, shared_ends
from mutascope.report.lines import Lines
from mutascope.report.model import Lack, Mutant, Position, Report, Status
from mutascope.text import headline

TOOL = "cosmic-ray"
TABLES = {"work_items", "mutation_specs", "work_results"}
DUMP_MARK = r'\[\s*\{\s*"(?:job_id|mutations|module_path)"'
PENDING: ImportedStatus = (Status.PENDING, "")

_DIFF_TITLE = "--- mutation diff ---"
_VERDICTS: dict[str, ImportedStatus] = {
    "killed": (Status.KILLED, ""),
    "survived": (Status.SURVIVED, ""),
    "incompetent": (Status.RUNTIME_ERROR, "incompetent"),
    "exception": (Status.RUNTIME_ERROR, "the worker raised an exception"),
    "abnormal": (Status.RUNTIME_ERROR, "the worker ended abnormally"),
    "no-test": (Status.RUNTIME_ERROR, "the worker found nothing to mutate"),
    "skipped": (Status.IGNORED, "skipped"),
}


class _WorkItem(Struct):
    job_id: str
    mutations: list[Any] = []


class _MutationSpec(Struct):
    module_path: str
    #: A line, and a column that counts characters from 0.
    start_pos: tuple[Count, Count]
    end_pos: tuple[Count, Count]
    operator_name: str = ""
    definition_name: str | None = None


class _WorkResult(Struct):
    worker_outcome: str
    test_outcome: str | None = None
    output: str | None = None
    diff: str | None = None


def verdict(worker: str, test: str, output: str = "") -> ImportedStatus:
    """Converts cosmic-ray's outcomes, spelled as `killed`, `KILLED` or `TestOutcome.KILLED`, to a status."""
    worker, test = (word.rpartition(".")[2].lower().replace("_", "-") for word in (worker, test))
    status, reason = status_of(test if worker == "normal" else worker, _VERDICTS)
    if status is Status.KILLED and output.strip() == "timeout":
        return Status.TIMEOUT, ""
    if reason and output.strip():
        reason += ": " + headline(output.strip().rpartition("\n")[2])
    return status, reason


def find_diff(text: str) -> ParsedDiff | None:
    _, title, rest = text.partition(_DIFF_TITLE)
    return diff_in(rest) if title else None


def read_dump(text: str) -> Report:
    found = PartialReport(TOOL)
    for position, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            pair = parse_json(line)
        except ValueError:
            raise ValueError(
                f"entry {position:,} is not one whole line of JSON, so it is cut short or was edited"
            ) from None
        if type(pair) is not list or len(pair) != 2:
            raise ValueError(f"entry {position:,} is not a work item with its result")
        item = convert(pair[0], _WorkItem)
        # Before 8.0, a work item was its own single mutation.
        _add(found, item.job_id, item.mutations[0] if item.mutations else pair[0], pair[1])
    return _finish(found)


def read_session(database: UntrustedDatabase) -> Report:
    found = PartialReport(TOOL)
    mutations: dict[str, Any] = {}
    for row in database.rows("mutation_specs"):
        for end in ("start_pos", "end_pos"):
            row[end] = [row.get(f"{end}_row"), row.get(f"{end}_col")]
        mutations.setdefault(convert(row, _WorkItem).job_id, row)
    check_count("work items", sum(1 for _ in database.rows("work_items")), len(mutations))
    for result in database.rows("work_results"):
        key = convert(result, _WorkItem).job_id
        if key not in mutations:
            raise ValueError(f"the result {key[:80]!r} has no work item")
        _add(found, key, mutations.pop(key), result)
    for key, pending in mutations.items():
        _add(found, key, pending, None)
    return _finish(found)


def _finish(found: PartialReport) -> Report:
    for file in found.report.files.values():
        # The order in which they ran varies.
        file.mutants.sort(key=lambda mutant: (mutant.operator, mutant.replacement, mutant.id))
    return found.finish()


def _add(found: PartialReport, key: str, mutation: Any, result: Any) -> None:
    """Adds a work item's first mutation. `result` is None if it has not run."""
    spec, outcome, diff = convert(mutation, _MutationSpec), PENDING, None
    if result is not None:
        done = convert(result, _WorkResult)
        outcome = verdict(done.worker_outcome, done.test_outcome or "", done.output or "")
        diff = find_diff(done.diff or "")
    path = spec.module_path
    start, end = (Position(line, column + 1) for line, column in (spec.start_pos, spec.end_pos))
    if end < start:
        raise ValueError(f"mutant {key[:80]!r} ends before it starts")
    mutant = found.add(path, key, outcome, start.line)
    name_operator(mutant, spec.operator_name)
    mutant.function = spec.definition_name or ""
    if diff:
        found.show(path, mutant, diff)
        if len(diff.hunks) == 1:
            _narrow(mutant, diff.hunks[0], start, end)
    else:
        mutant.start, mutant.end = start, end
        learn(mutant, Lack.COLUMNS)


def _narrow(mutant: Mutant, hunk: ParsedHunk, start: Position, end: Position) -> None:
    """Narrows a mutant from whole lines to cosmic-ray's span, plus any whitespace that the edit changed."""
    old, new = ("".join(line + "\n" for line in side) for side in old_and_new(hunk.rows))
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


TEXT_MARK = r"\[job-id\] |total jobs: \d"

_JOB = re.compile(r"^\[job-id\] (\S+)[ \t]*\n+([^\n]*)", re.MULTILINE)
_OUTCOMES = re.compile(r"^worker outcome: ([\w.-]+), test outcome: ([\w.]+)", re.MULTILINE)
_TOTALS = re.compile(
    r"^total jobs: (\d{1,9})\s+(?:no jobs completed|complete: (\d{1,9}) \S+\s+surviving mutants: (\d{1,9}) )",
    re.MULTILINE,
)


def is_xml(root: Element) -> bool:
    return root.tag == "testsuite" and "name" not in root.attrib and "skips" in root.attrib


def read_xml(root: Element) -> Report:
    """Reads `cr-xml`. A <failure> is a survivor, but `failures` counts the other finished mutants."""
    found, cases = PartialReport(TOOL), root.findall("testcase")
    check_count("mutants", number(root, "tests"), len(cases))
    words = list(map(_mark, cases))
    marked = Counter(words)
    finished = number(root, "failures") + marked["survived"]
    hidden = Counter(Ignored=number(root, "skips"), RuntimeError=number(root, "errors") - marked["exception"])
    # Pending, skipped and killed mutants all look like passed test cases. The pending ones come last.
    killed = words[:finished].count("killed") - hidden.total()
    if finished > len(cases) or set(words[finished:]) - {"killed"} or min(killed, *hidden.values()) < 0:
        raise ValueError("its totals do not fit its test cases, so it was edited")
    for index, (case, word) in enumerate(zip(cases, words, strict=True)):
        place = next(case.iter("mutation"), case)
        path = attribute(place, "file")
        if index < finished and word == "killed" and hidden.total():
            found.file(path)
            continue
        outcome = verdict("normal", word) if index < finished else PENDING
        mutant = found.add(path, attribute(place, "classname"), outcome, number(place, "line"))
        if diff := find_diff(case.findtext("failure", "")):
            found.show(path, mutant, diff)
    if hidden.total():
        found.report.unlisted = dict(hidden + Counter(Killed=killed))
        found.report.notes.append(
            "cosmic-ray's XML does not tell skipped mutants from killed ones, so it only counts both."
        )
    return found.finish()


def _mark(case: Element) -> str:
    failure = case.findtext("failure")
    if failure is None:
        return "killed" if case.find("error") is None else "exception"
    # A test command that could not even start is also written as a survivor.
    is_incompetent = failure.startswith("Traceback") and "in run_tests" in failure
    return "incompetent" if is_incompetent else "survived"


def read_text(text: str) -> Report:
    found, jobs = PartialReport(TOOL), list(_JOB.finditer(text))
    totals = _TOTALS.search(text, jobs[-1].end() if jobs else 0)
    if not totals:
        raise ValueError("it is cut short before its totals")
    for job, end in zip(jobs, [*(job.start() for job in jobs[1:]), totals.start()], strict=False):
        path, operator, _ = ["", "", *job[2].strip().rsplit(" ", 2)][-3:]
        body = text[job.end() : end]
        outcomes = _OUTCOMES.search(body)
        output = body.partition("=== OUTPUT ===")[2].partition("\n==============")[0]
        mutant = found.add(path, job[1], verdict(outcomes[1], outcomes[2], output) if outcomes else PENDING)
        name_operator(mutant, operator)
        if diff := find_diff(body):
            found.show(path, mutant, diff)
    report = found.finish()
    total, finished, survived = (int(group or 0) for group in totals.groups())
    counts = report.counts
    check_count("survivors", survived, counts[Status.SURVIVED])
    if counts.total() - counts[Status.PENDING] == survived < finished:
        report.unlisted[Status.KILLED.value] = finished - survived
        report.notes.append(
            "With --surviving-only, cosmic-ray counts skipped and incompetent mutants as killed."
        )
    check_count("finished mutants", finished, report.counts.total() - counts[Status.PENDING])
    if total > finished and not counts[Status.PENDING]:
        report.unlisted[Status.PENDING.value] = total - finished
    check_count("mutants", total, report.counts.total())
    return report
