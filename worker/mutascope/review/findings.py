"""The findings on tests that a change has brought."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line
from mutascope.json_input import INT_LIMIT
from mutascope.report.model import Report
from mutascope.report.sections.findings import RULES, is_set_aside
from mutascope.report.sections.golden import text_of
from mutascope.report.sections.optimizers import targets_of
from mutascope.review.changed_lines import ChangedLines
from mutascope.review.model import ReviewFinding
from mutascope.review.survivors import ClassifiedSurvivor, shown_path

_Entry = Mapping[str, Any]
_RANKS = {rule: rank for rank, rule in enumerate(RULES)}


def new_findings(
    head: Report,
    base: Report | None,
    extent: ChangedLines,
    ours: Collection[ClassifiedSurvivor],
    dismissed: Collection[str],
) -> list[ReviewFinding]:
    """`ours` are the new and regressed survivors."""
    new = {each.mutant.id for each in ours}
    # A file that has only lost lines, such as an assertion, may have no changed line to show for it.
    weakened = {test.partition("[")[0] for each in ours if each.base for test in each.base.killed_by}
    known = Counter(_key(each, {}) for each in base.findings) if base else Counter()
    # A base that ran no test has no findings, which does not make the head's new.
    can_tell = base is not None and not base.tool and bool(base.tests or base.findings)
    suite_tests = {text_of(case, "test") for case in head.golden}
    suite_tests |= {check.text("test") for target in targets_of(head.optimizers) for check in target.checks}

    def is_on_changed_line(entry: _Entry) -> bool:
        line = _line(entry)
        return line is not None and extent.touches(text_of(entry, "path"), line, line)

    def is_ours(entry: _Entry) -> bool:
        if ids := _mutants(entry):
            if all(id in dismissed for id in ids):
                return False
            return any(id in new for id in ids) or is_on_changed_line(entry)
        if is_set_aside(entry):
            return entry["test"] not in suite_tests  # those are told as regressions
        paths = text_of(entry, "path"), entry["test"].partition("::")[0]
        is_in_changed_file = not extent.is_stated or any(path in extent.delta.lines for path in paths)
        return is_on_changed_line(entry) or (can_tell and (is_in_changed_file or entry["test"] in weakened))

    found: dict[tuple[object, ...], ReviewFinding] = {}
    # Of twins, those off the changed lines are the base's.
    for entry in sorted(head.findings, key=is_on_changed_line):
        key = _key(entry, extent.delta.renamed)
        known[key] -= 1
        if known[key] < 0 and is_ours(entry):
            each = _finding(entry)  # a line that several tests share is told once
            found.setdefault((each.rule, each.path, each.line) if each.line else (each.rule, each.test), each)
    return sorted(
        found.values(), key=lambda each: (_RANKS.get(each.rule, len(_RANKS)), each.path, each.line or 0)
    )


def _key(entry: _Entry, renamed: Mapping[str, str]) -> tuple[str, ...]:
    """Holds no line number, nor a message, which may hold one."""
    file, colons, name = entry["test"].partition("::")
    test, path = renamed.get(file, file) + colons + name, text_of(entry, "path")
    if is_set_aside(entry):  # a flaky test is red in one run and flaky in the next
        return ("set aside", test)
    code = "".join(text_of(entry, "code").split())
    # Which test stands for a comparison depends on the mutants that were run.
    owner = renamed.get(path, path) if _mutants(entry) and code else test
    return entry["rule"], owner, code, text_of(entry, "tolerance")


def _mutants(entry: _Entry) -> list[str]:
    ids = entry.get("mutants")
    return [id for id in ids if isinstance(id, str)] if isinstance(ids, list) else []


def _line(entry: _Entry) -> int | None:
    line = entry.get("line")
    return line if type(line) is int and 0 < line < INT_LIMIT and text_of(entry, "path") else None


def _finding(entry: _Entry) -> ReviewFinding:
    return ReviewFinding(
        rule=one_line(entry["rule"], 40),
        test=one_line(entry["test"]),
        message=one_line(text_of(entry, "message"), SENTENCE_WIDTH),
        next_step=one_line(text_of(entry, "nextStep"), SENTENCE_WIDTH),
        path=shown_path(text_of(entry, "path")),
        line=_line(entry),
        is_set_aside=is_set_aside(entry),
    )
