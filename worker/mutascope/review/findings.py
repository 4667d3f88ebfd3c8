"""Selects the findings on tests that a change has introduced."""

from collections import Counter
from collections.abc import Collection

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line
from mutascope.report.finding_groups import in_order
from mutascope.report.model import Report
from mutascope.report.sections.findings import Finding
from mutascope.review.changed_lines import ChangedLines
from mutascope.review.model import ReviewFinding
from mutascope.review.survivors import ClassifiedSurvivor, shown_path


def new_findings(
    head: Report,
    base: Report | None,
    changed_lines: ChangedLines,
    ours: Collection[ClassifiedSurvivor],
    dismissed: Collection[str],
) -> list[ReviewFinding]:
    """Return the findings that the change has introduced. `ours` are its new and regressed survivors."""
    new = {each.mutant.id for each in ours}
    # Deleting an assertion leaves no changed line, so also count the tests that used to kill these survivors.
    weakened = {test.partition("[")[0] for each in ours if each.base for test in each.base.killed_by}
    known = Counter(each.identity() for each in base.findings) if base else Counter()
    # A base that is imported or ran no test has no findings, so it cannot show which ones are new.
    can_tell = base is not None and not base.tool and bool(base.tests or base.findings)
    suite_tests = {case.test for case in head.golden}
    suite_tests |= {check.test for target in head.optimizers for check in target.checks}

    def is_on_changed_line(entry: Finding) -> bool:
        return entry.line is not None and changed_lines.touches(entry.path, entry.line, entry.line)

    def is_ours(entry: Finding) -> bool:
        if entry.mutants:
            if all(id in dismissed for id in entry.mutants):
                return False
            return any(id in new for id in entry.mutants) or is_on_changed_line(entry)
        if entry.is_set_aside:
            return entry.test not in suite_tests  # failures of suites are reported as regressions
        paths = entry.path, entry.test.partition("::")[0]
        touches_change = any(path in changed_lines.delta.lines for path in paths)
        is_in_changed_file = touches_change or not changed_lines.is_stated
        return is_on_changed_line(entry) or (can_tell and (is_in_changed_file or entry.test in weakened))

    found: dict[tuple[object, ...], ReviewFinding] = {}
    # If the head has more copies of a finding than the base, count those on changed lines as the new ones.
    for entry in sorted(head.findings, key=is_on_changed_line):
        key = entry.identity(changed_lines.delta.renamed)
        known[key] -= 1
        if known[key] < 0 and is_ours(entry):
            each = _finding(entry)  # a line that several tests share is listed once
            found.setdefault((each.rule, each.path, each.line) if each.line else (each.rule, each.test), each)
    return in_order(sorted(found.values(), key=lambda each: (each.path, each.line or 0)))


def _finding(entry: Finding) -> ReviewFinding:
    return ReviewFinding(
        rule=one_line(entry.rule, 40),
        test=one_line(entry.test),
        message=one_line(entry.message, SENTENCE_WIDTH),
        next_step=one_line(entry.next_step, SENTENCE_WIDTH),
        path=shown_path(entry.path),
        line=entry.line if entry.path else None,
        is_set_aside=entry.is_set_aside,
        severity=entry.severity,
    )
