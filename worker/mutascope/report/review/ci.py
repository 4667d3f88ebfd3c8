"""Annotations in the forms that a CI job can give without a token."""

import json
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator

from mutascope.report.exports.excerpts import digest
from mutascope.report.review.model import Annotation

#: GitHub drops a step's further annotations of a level.
MOST_A_LEVEL = 10
_COMMANDS = {"failure": "error", "warning": "warning", "notice": "notice"}
_SEVERITIES = {"failure": "critical", "warning": "major", "notice": "info"}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def workflow_commands(annotations: Iterable[Annotation]) -> Iterator[str]:
    """Lines for the log of a step in GitHub Actions."""
    used: Counter[str] = Counter()
    for each in annotations:
        used[each.level] += 1
        if used[each.level] <= MOST_A_LEVEL:
            path, title = each.path.translate(_PROPERTY), each.title.translate(_PROPERTY)
            properties = f"file={path},line={each.start_line},endLine={each.end_line},title={title}"
            yield f"::{_COMMANDS[each.level]} {properties}::{each.message.translate(_DATA)}"


def inert(text: str) -> str:
    """For that log, where the runner takes `##[` anywhere in a line for the start of a command."""
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def code_quality(annotations: Iterable[Annotation]) -> bytes:
    """GitLab's Code Quality report."""
    twins: Counter[str] = Counter()
    issues = []
    for each in annotations:
        twins[key := digest(each.path, each.title, each.message)] += 1
        issues.append(
            {
                "description": f"{each.title}. " + each.message.replace("\n", " "),
                "check_name": "mutascope/review",
                "fingerprint": digest(key, twins[key]),
                "severity": _SEVERITIES[each.level],
                "location": {"path": each.path, "lines": {"begin": each.start_line}},
            }
        )
    return json.dumps(issues, separators=(",", ":")).encode() + b"\n"
