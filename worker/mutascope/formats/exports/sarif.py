"""Survivors as SARIF 2.1.0, within the limits of GitHub's code scanning."""

import json
from typing import Any
from urllib.parse import quote

from mutascope import __version__
from mutascope.formats.exports.entries import ExportedMutant, caveats, digest, survivors
from mutascope.report.model import Report, Status
from mutascope.text import storable

#: GitHub refuses more than 25,000 results, and shows only this many.
MAX_RESULTS = 5000
_CUT = "survivors-left-out"
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def render(report: Report) -> bytes:
    # GitHub ignores SARIF's suppressions, and would raise an alert for a survivor that triage has set aside.
    found = [entry for entry in survivors(report) if not entry.mutant.is_dismissed]
    notes = caveats(report)
    shown = found if len(found) <= MAX_RESULTS else found[: MAX_RESULTS - 1]
    rules = {_rule_id(entry): _operator_rule(entry) for entry in shown}
    results = list(map(_result, shown))
    if len(shown) < len(found):
        note = f"Only {len(shown):,} of {len(found):,} survivors are listed, to stay within GitHub's limit."
        notes.append(note)
        # The note is also added as a result, because few viewers show notifications.
        rules[_CUT] = _rule(_CUT, "Some survivors are left out", note, "The full report lists them all.")
        results.append(_finding(_CUT, "warning", note, found[len(shown)].path, None, digest(_CUT)))
    notifications = [{"level": "warning", "message": _message(note)} for note in notes]
    run = {
        "tool": {"driver": {"name": "Mutascope", "version": __version__, "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "columnKind": "utf16CodeUnits",
        "results": results,
    }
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


def _result(entry: ExportedMutant) -> dict[str, Any]:
    start, end = entry.mutant.start, entry.mutant.end
    region = None if entry.line is None else {"startLine": entry.line}
    if region and entry.source:
        region |= {"startColumn": start.column, "endLine": end.line, "endColumn": end.column}
    level = "warning" if entry.mutant.status is Status.SURVIVED else "note"
    return _finding(_rule_id(entry), level, entry.message, entry.path, region, entry.fingerprint)


def _finding(
    rule: str, level: str, text: str, path: str, region: dict[str, int] | None, fingerprint: str
) -> dict[str, Any]:
    location = {"artifactLocation": {"uri": quote(storable(path))}, **({"region": region} if region else {})}
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(text),
        "locations": [{"physicalLocation": location}],
        # GitHub's upload action adds `primaryLocationLineHash`, and warns of any value but its own.
        "partialFingerprints": {"mutascope/v1": fingerprint},
    }


def _message(text: str) -> dict[str, str]:
    """Escapes a message. In SARIF, `{0}` is a placeholder and `[a](1)` a link, and code may contain both."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}
