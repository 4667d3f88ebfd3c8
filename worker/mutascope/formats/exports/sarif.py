"""Survivors and findings as SARIF 2.1.0, within the limits of GitHub's code scanning."""

import json
from typing import Any, NamedTuple
from urllib.parse import quote

from mutascope import __version__
from mutascope.formats.exports.entries import ExportedMutant, caveats, digest, survivors
from mutascope.formats.exports.findings import ExportedFinding, exported_findings
from mutascope.report.model import Report, Status
from mutascope.report.sections.findings import LINT_SCOPE, NOTE, RULES, SEVERITIES, WARNING, usual_severity
from mutascope.text import storable

#: GitHub refuses more than 25,000 results, and shows only this many.
MAX_RESULTS = 5000
_CUT = "survivors-left-out"
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


class _Entry(NamedTuple):
    rule: dict[str, Any]
    level: str
    text: str
    path: str
    region: dict[str, int] | None
    fingerprint: str


def render(report: Report) -> bytes:
    # GitHub ignores SARIF's suppressions, and would raise an alert for a survivor that triage has set aside.
    found = [entry for entry in survivors(report) if not entry.mutant.is_dismissed]
    findings = list(exported_findings(report))
    ranked: list[ExportedMutant | ExportedFinding] = [*found, *findings]
    ranked.sort(key=lambda each: SEVERITIES.index(_level(each)))
    notes = caveats(report)
    shown = ranked if len(ranked) <= MAX_RESULTS else ranked[: MAX_RESULTS - 1]
    entries = [_of_finding(e) if isinstance(e, ExportedFinding) else _of_survivor(e) for e in shown]
    if len(shown) < len(ranked):
        what = " and ".join(name for name, some in (("survivors", found), ("findings", findings)) if some)
        note = f"Only {len(shown):,} of {len(ranked):,} {what} are listed, to stay within GitHub's limit."
        notes.append(note)
        # The note is also added as a result, because few viewers show notifications.
        rule = _rule(_CUT, "Some results are left out", note, "The full report lists them all.")
        entries.append(_Entry(rule, WARNING, note, ranked[len(shown)].path, None, digest(_CUT)))
    rules = {entry.rule["id"]: entry.rule for entry in entries}
    notifications = [{"level": "warning", "message": _message(note)} for note in notes]
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "Mutascope", "version": __version__, "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "utf16CodeUnits",
        "results": list(map(_result, entries)),
    }
    if report.scope == LINT_SCOPE:
        # Without a category of its own, this upload would close the alerts on a run's survivors.
        run["automationDetails"] = {"id": "mutascope-lint/"}
    document = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(document, separators=(",", ":")).encode() + b"\n"


def _rule_id(entry: ExportedMutant) -> str:
    """The id omits the status, or GitHub would reopen the alert when NoCoverage turns into Survived."""
    return f"mutant/{entry.operator}" if entry.operator else "mutant"


def _operator_rule(entry: ExportedMutant) -> dict[str, Any]:
    return _rule(
        _rule_id(entry),
        f"Surviving mutant: {entry.operator}" if entry.operator else "Surviving mutant",
        "The tests still pass after a small change to this code, so they would miss such a bug.",
        "Add a test, or tighten an assertion, so that it fails with the change and passes without it.",
    )


def _rule(id: str, title: str, description: str, advice: str) -> dict[str, Any]:
    return {
        "id": id,
        "shortDescription": _message(title),
        "fullDescription": _message(description),
        "help": _message(advice),
        "properties": {"tags": ["testing", "mutation-testing"]},
    }


def _level(entry: ExportedMutant | ExportedFinding) -> str:
    """Our severities are named like SARIF's levels."""
    if isinstance(entry, ExportedFinding):
        return entry.severity
    return WARNING if entry.mutant.status is Status.SURVIVED else NOTE


def _of_survivor(entry: ExportedMutant) -> _Entry:
    start, end = entry.mutant.start, entry.mutant.end
    region = None if entry.line is None else {"startLine": entry.line}
    if region and entry.source:
        region |= {"startColumn": start.column, "endLine": end.line, "endColumn": end.column}
    return _Entry(_operator_rule(entry), _level(entry), entry.message, entry.path, region, entry.fingerprint)


def _of_finding(entry: ExportedFinding) -> _Entry:
    rule = _rule(
        f"finding/{entry.rule}",
        f"Finding on a test: {entry.rule}",
        f"{RULES.get(entry.rule, 'Something is wrong with this test')}.",
        "Follow the next step in the message, or put `# mutascope: ignore` on the line if it is intended.",
    )
    rule["defaultConfiguration"] = {"level": usual_severity(entry.rule)}
    region = {"startLine": entry.line} if entry.line else None
    return _Entry(rule, entry.severity, entry.message, entry.path, region, entry.fingerprint)


def _result(entry: _Entry) -> dict[str, Any]:
    location: dict[str, Any] = {"artifactLocation": {"uri": quote(storable(entry.path))}}
    if entry.region:
        location["region"] = entry.region
    return {
        "ruleId": entry.rule["id"],
        "level": entry.level,
        "message": _message(entry.text),
        "locations": [{"physicalLocation": location}],
        # GitHub's upload action adds `primaryLocationLineHash`, and warns of any value but its own.
        "partialFingerprints": {"mutascope/v1": entry.fingerprint},
    }


def _message(text: str) -> dict[str, str]:
    """Escapes a message. In SARIF, `{0}` is a placeholder and `[a](1)` a link, and code may contain both."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}
