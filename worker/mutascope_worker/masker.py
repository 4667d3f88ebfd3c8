"""Masks the values of passed variables and credentials in a task's log and events."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from mutascope_worker.sandbox.variables import LOGIN, SECRET_NAME

MASK = "***"
#: Shorter values such as `1` stay unmasked: they occur by chance, and the masks would give them away.
_SHORTEST_SECRET, _SHORTEST_VALUE = 4, 6
#: pytest truncates long text, so mask every substring of a secret that has this length.
_PIECE = 8
#: These values are no secrets, even under a name such as TOKENIZERS_PARALLELISM that suggests one.
_SWITCHES = ("true", "false", "none", "auto")
#: Event fields that name a file, a test or a mutant. They are not masked, as later steps rely on them.
_NAMES = frozenset(
    (
        *("event", "id", "name", "kind", "kinds", "status", "outcome", "cause", "rule", "gpu", "device"),
        *("test", "tests", "key", "killer", "killer_id", "killedBy", "coveredBy", "covered_by", "killedHow"),
        *("mutant", "mutants", "candidates", "mutatorName", "replacement", "function", "path", "file"),
        *("otherFiles", "project", "commit", "digest", "evidence", "reads", "code", "patch"),
    )
)
#: Event fields that are left unmasked as a whole, since they hold only names and the project's code.
_STRUCTURE = frozenset(("files", "testFiles", "changes", "scope", "uses", "patches"))


class Masker:
    def __init__(self, passed: Mapping[str, str], credentials: Iterable[str | None] = ()) -> None:
        secrets = [each for each in credentials if each]
        values = []
        for name, value in passed.items():
            if value.lower() in _SWITCHES:
                continue
            if logins := LOGIN.findall(value):  # Only the login of such a URL is secret.
                secrets += logins
            elif SECRET_NAME.search(name):
                secrets.append(value)
            elif len(value) >= _SHORTEST_VALUE:
                values += [value, repr(value)[1:-1]]
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= _SHORTEST_SECRET}
        pieces = {form[at : at + _PIECE] for form in forms for at in range(max(1, len(form) - _PIECE + 1))}
        self._by_length: dict[int, set[str]] = {}
        for text in (*pieces, *values):
            self._by_length.setdefault(len(text), set()).add(text)

    def text(self, text: str) -> str:
        spans = sorted(
            (start, start + length)
            for length, wanted in self._by_length.items()
            for start in range(len(text) - length + 1)
            if text[start : start + length] in wanted
        )
        parts, end = list[str](), 0
        for start, stop in spans:
            if start > end or not parts:
                parts += [text[end:start], MASK]
            end = max(end, stop)
        return "".join(parts) + text[end:]

    def event(self, value: Any, field: str = "") -> Any:
        """Mask the strings in an event of the task's process, which was parsed from JSON."""
        if not self._by_length or field in _STRUCTURE:
            return value
        if isinstance(value, dict):
            return {name: self.event(inner, name) for name, inner in value.items()}
        if field == "test_results":  # Each row ends in a message.
            return [[*row[:-1], self.event(row[-1])] for row in value]
        if isinstance(value, list):
            return [self.event(inner, field) for inner in value]
        return self.text(value) if isinstance(value, str) and field not in _NAMES else value


def _forms(secret: str) -> set[str]:
    """Return the secret in plain, URL-encoded and Base64 form. A login's user name is not masked."""
    login = re.fullmatch(r"[\w.@%+-]+:(\S+)", secret)
    hidden = login[1] if login else secret.strip()
    encoded = base64.b64encode(unquote(secret).encode(errors="surrogateescape")).decode().rstrip("=")
    return {hidden, unquote(hidden), quote(hidden, safe="", errors="surrogateescape"), encoded}
