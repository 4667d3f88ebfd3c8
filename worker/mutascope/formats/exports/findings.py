"""Words findings for the exports and for the comment of a review."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mutascope.formats.exports.entries import SENTENCE_WIDTH, digest, one_line
from mutascope.formats.exports.markup import code, prose
from mutascope.report.finding_groups import AnyFinding, by_line, in_order
from mutascope.report.model import Report
from mutascope.report.sections.findings import RULES, Finding
from mutascope.text import plural

_MOST_REPEATS = 3


class ExportedFinding(NamedTuple):
    severity: str
    rule: str
    test: str
    path: str
    line: int | None
    code: str
    message: str
    #: An id that is unique within the report, and stays the same when lines move.
    fingerprint: str


def exported_findings(report: Report) -> Iterator[ExportedFinding]:
    """Yields the most severe first, and a line that several tests share once."""
    seen: Counter[str] = Counter()
    for finding, *others in by_line(in_order(report.findings)):
        key = digest("finding", *finding.identity())
        seen[key] += 1
        yield ExportedFinding(
            severity=finding.severity,
            rule=one_line(finding.rule, 100) or "unnamed",
            test=one_line(finding.test, 300),
            path=finding.path or finding.test.partition("::")[0],
            line=finding.line if finding.path else None,
            code=one_line(finding.code),
            message=_message(finding, len(others)),
            fingerprint=key if seen[key] == 1 else digest(key, seen[key]),
        )


def _message(finding: Finding, others: int) -> str:
    tests = one_line(finding.test, 300) + (f" and {plural(others, 'more test')}" if others else "")
    said = one_line(finding.message or RULES.get(finding.rule, finding.rule), SENTENCE_WIDTH)
    step = f" Next step: {one_line(finding.next_step, SENTENCE_WIDTH)}" if finding.next_step else ""
    return f"{tests}: {said}{step}"


def repeats_as_markdown(group: Sequence[AnyFinding]) -> str:
    """Gives the first finding of a group in full, and the places of the next few."""
    finding, others = group[0], group[1:]
    text = _place_as_markdown(finding)
    if finding.message:  # for a test that is set aside, the message is an error's text
        text += f": {code(finding.message) if finding.is_set_aside else prose(finding.message)}"
    if finding.next_step:
        text += f" **Next step:** {prose(finding.next_step)}"
    if others:
        more = f"; and {len(others) - _MOST_REPEATS:,} more" if others[_MOST_REPEATS:] else ""
        text += f" **Also in** {'; '.join(map(_place_as_markdown, others[:_MOST_REPEATS]))}{more}."
    return text


def _place_as_markdown(finding: AnyFinding) -> str:
    test, path, line = code(finding.test), finding.path, finding.line
    if not line:
        return test
    is_own = one_line(finding.test).startswith(one_line(path))
    return f"{test}, line {line}" if is_own else f"{test}, at {code(f'{path}:{line}')}"
