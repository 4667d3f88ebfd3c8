"""Turns a review into annotations on the head's lines, in forms that a CI job can publish without a token."""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator

from mutascope.formats.exports.entries import digest
from mutascope.report.causes import CAUSES
from mutascope.report.model import Status
from mutascope.report.sections.findings import NOTE, RULES
from mutascope.review.gates import CHANGED_SCORE, NEW_SURVIVORS
from mutascope.review.model import Annotation, Review, ReviewFinding, ReviewSurvivor

LABELS = {
    "regressed": "Regressed survivor",
    "new": "New survivor",
    "unchanged": "Old survivor",
    "unknown": "Survivor",
}


def annotations(review: Review) -> list[Annotation]:
    """Return the annotations, the most severe first, because forges accept only a limited number."""
    failed = {gate.name for gate in review.gates if gate.is_judged and not gate.holds}
    found = [_on_survivor(each, failed) for each in (*review.survivors, *review.suspects) if each.line]
    found += [_on_finding(each) for each in review.findings if each.line]
    return sorted(found, key=lambda each: ("failure", "warning", "notice").index(each.level))


def why(survivor: ReviewSurvivor) -> str:
    """Return a sentence on why the mutant survives, or an empty string if nothing is known."""
    if survivor.why or survivor.cause in CAUSES:
        return survivor.why or f"{CAUSES[survivor.cause]}."
    return "No test runs it." if survivor.status == Status.NO_COVERAGE else ""


def _on_survivor(survivor: ReviewSurvivor, failed: set[str]) -> Annotation:
    is_ours = survivor.change in ("new", "regressed")
    is_to_blame = is_ours and NEW_SURVIVORS in failed
    is_to_blame |= survivor.is_on_changed_line and CHANGED_SCORE in failed
    lines = [
        f"No test fails with {survivor.edit}." if survivor.edit else "No test fails with this mutant.",
        survivor.was_killed_by and f"Before this change, {survivor.was_killed_by} killed it.",
        why(survivor),
        *(
            f"{each['name']}: {each['original']} in the original, {each['mutant']} with the mutant."
            for each in survivor.values
        ),
        survivor.next_step and f"Next step: {survivor.next_step}",
        f"Id: {survivor.id}",
    ]
    return Annotation(
        survivor.path,
        survivor.line or 1,
        survivor.end_line or 1,
        "failure" if is_to_blame else "warning" if is_ours else "notice",
        LABELS[survivor.change] + (f": {survivor.operator}" if survivor.operator else ""),
        "\n".join(filter(None, lines)),
    )


def _on_finding(finding: ReviewFinding) -> Annotation:
    lines = [
        f"{finding.test}: {finding.message or RULES.get(finding.rule, finding.rule)}",
        finding.next_step and f"Next step: {finding.next_step}",
    ]
    line = finding.line or 1
    message = "\n".join(filter(None, lines))
    # No gate rests on a finding, so even an error is not a failure.
    level = "notice" if finding.severity == NOTE else "warning"
    title = f"Finding: {finding.rule} ({finding.severity})"
    return Annotation(finding.path, line, line, level, title, message)


#: GitHub shows only this many annotations of each level for one step.
MOST_A_LEVEL = 10
_COMMANDS = {"failure": "error", "warning": "warning", "notice": "notice"}
_SEVERITIES = {"failure": "critical", "warning": "major", "notice": "info"}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def workflow_commands(annotations: Iterable[Annotation]) -> Iterator[str]:
    """Yield the `::warning file=...::` lines that GitHub Actions turns into annotations."""
    used: Counter[str] = Counter()
    for each in annotations:
        used[each.level] += 1
        if used[each.level] <= MOST_A_LEVEL:
            path, title = each.path.translate(_PROPERTY), each.title.translate(_PROPERTY)
            properties = f"file={path},line={each.start_line},endLine={each.end_line},title={title}"
            yield f"::{_COMMANDS[each.level]} {properties}::{each.message.translate(_DATA)}"


def inert(text: str) -> str:
    """Wrap text for a GitHub Actions log, so that the runner reads nothing in it as a command."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def code_quality(annotations: Iterable[Annotation]) -> bytes:
    """GitLab's Code Quality report."""
    repeats: Counter[str] = Counter()
    issues = []
    for each in annotations:
        key = digest(each.path, each.title, each.message)
        repeats[key] += 1
        issues.append(
            {
                "description": f"{each.title}. " + each.message.replace("\n", " "),
                "check_name": "mutascope/review",
                "fingerprint": digest(key, repeats[key]),
                "severity": _SEVERITIES[each.level],
                "location": {"path": each.path, "lines": {"begin": each.start_line}},
            }
        )
    return json.dumps(issues, separators=(",", ":")).encode() + b"\n"
