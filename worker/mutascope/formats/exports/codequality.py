"""Survivors as GitLab's Code Quality report."""

import json

from mutascope.formats.exports.entries import survivors
from mutascope.report.model import Report, Status
from mutascope.text import storable


def render(report: Report) -> bytes:
    issues = [
        {
            "description": entry.message,
            "check_name": f"mutascope/{entry.operator or 'mutant'}",
            "fingerprint": entry.fingerprint,
            "severity": "major" if entry.mutant.status is Status.SURVIVED else "minor",
            # GitLab requires a line. Where it is not known, the description says so.
            "location": {"path": storable(entry.path), "lines": {"begin": entry.line or 1}},
        }
        for entry in survivors(report)
        if not entry.mutant.is_dismissed
    ]
    return json.dumps(issues, separators=(",", ":")).encode() + b"\n"
