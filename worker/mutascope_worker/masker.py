"""Replaces the values of passed variables and credentials in what a task says."""

import base64
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from mutascope_worker.sandbox.variables import LOGIN, SECRET_NAME

MASK = "***"
#: Shorter values, such as `1` or `true`, occur by chance. Masking them would show what they are.
_SHORTEST_SECRET, _SHORTEST_VALUE = 4, 6
#: pytest cuts the middle out of a long text, so any piece of a secret that is this long is masked.
_PIECE = 8
#: Such values of a name like TOKENIZERS_PARALLELISM are switches.
_SWITCHES = ("true", "false", "none", "auto")
#: The fields of a task's events that name a file, a test or a mutant. Later steps rely on them.
_NAMES = frozenset(
    (
        *("event", "id", "name", "kind", "kinds", "status", "outcome", "cause", "rule", "gpu", "device"),
        *("test", "tests", "key", "killer", "killer_id", "killedBy", "coveredBy", "covered_by", "killedHow"),
        *("mutant", "mutants", "candidates", "mutatorName", "replacement", "function", "path", "file"),
        *("otherFiles", "project", "commit", "digest", "world", "evidence", "reads", "code", "patch"),
    )
)
#: And those that hold only such names and the project's own code, at any depth.
_STRUCTURE = frozenset(("files", "testFiles", "changes", "scope", "uses", "patches"))


class Masker:
    def __init__(self, passed: Mapping[str, str], credentials: Iterable[str | None] = ()) -> None:
        secrets = [each for each in credentials if each]
        values = []
        for name, value in passed.items():
            if value.lower() in _SWITCHES:
                continue
            if logins := LOGIN.findall(value):  # the rest of such a URL is no secret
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
        """Of a task's process, as it was read from JSON."""
        if not self._by_length or field in _STRUCTURE:
            return value
        if isinstance(value, dict):
            return {name: self.event(inner, name) for name, inner in value.items()}
        if field == "test_results":  # rows of the cache, which end in a message
            return [[*row[:-1], self.event(row[-1])] for row in value]
        if isinstance(value, list):
            return [self.event(inner, field) for inner in value]
        return self.text(value) if isinstance(value, str) and field not in _NAMES else value


def _forms(secret: str) -> set[str]:
    """As it is, and as URLs and HTTP's basic authentication write it. Of a login, only the password."""
    login = re.fullmatch(r"[\w.@%+-]+:(\S+)", secret)
    hidden = login[1] if login else secret.strip()
    encoded = base64.b64encode(unquote(secret).encode(errors="surrogateescape")).decode().rstrip("=")
    return {hidden, unquote(hidden), quote(hidden, safe="", errors="surrogateescape"), encoded}
