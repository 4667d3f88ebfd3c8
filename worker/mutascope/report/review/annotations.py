"""A review as remarks on the head's lines."""

from mutascope.report.causes import CAUSES
from mutascope.report.findings import RULES
from mutascope.report.model import Status
from mutascope.report.review.gates import CHANGED_SCORE, NEW_SURVIVORS
from mutascope.report.review.model import Annotation, Finding, Review, Survivor

LABELS = {
    "regressed": "Regressed survivor",
    "new": "New survivor",
    "unchanged": "Old survivor",
    "unknown": "Survivor",
}


def annotations(review: Review) -> list[Annotation]:
    """The gravest first, for a forge that takes only so many."""
    failed = {gate.name for gate in review.gates if gate.is_judged and not gate.holds}
    found = [_on_survivor(each, failed) for each in (*review.survivors, *review.suspects) if each.line]
    found += [_on_finding(each) for each in review.findings if each.line]
    return sorted(found, key=lambda each: ("failure", "warning", "notice").index(each.level))


def why(survivor: Survivor) -> str:
    """A sentence, or nothing where a test ran it and no more is known."""
    if survivor.why or survivor.cause in CAUSES:
        return survivor.why or f"{CAUSES[survivor.cause]}."
    return "No test runs it." if survivor.status == Status.NO_COVERAGE else ""


def _on_survivor(survivor: Survivor, failed: set[str]) -> Annotation:
    is_ours = survivor.change in ("new", "regressed")
    is_to_blame = is_ours and NEW_SURVIVORS in failed
    is_to_blame |= survivor.is_on_changed_line and CHANGED_SCORE in failed
    lines = [
        f"No test fails with {survivor.edit}." if survivor.edit else "No test fails with this mutant.",
        survivor.was_killed_by and f"At the base, {survivor.was_killed_by} detected it.",
        why(survivor),
        survivor.next_step and f"Next step: {survivor.next_step}",
        f"Id: {survivor.id}",
    ]
    return Annotation(
        survivor.path,
        survivor.line or 1,
        survivor.end_line or 1,
        "failure" if is_to_blame else "warning" if is_ours else "notice",
        LABELS[survivor.change] + f": {survivor.operator}" * bool(survivor.operator),
        "\n".join(filter(None, lines)),
    )


def _on_finding(finding: Finding) -> Annotation:
    lines = [
        f"{finding.test}: {finding.message or RULES.get(finding.rule, finding.rule)}",
        finding.next_step and f"Next step: {finding.next_step}",
    ]
    line = finding.line or 1
    message = "\n".join(filter(None, lines))
    return Annotation(finding.path, line, line, "warning", f"Finding: {finding.rule}", message)
