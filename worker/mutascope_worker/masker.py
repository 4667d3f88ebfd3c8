"""Masks the values of passed variables and credentials in a task's log and events."""

from collections.abc import Iterable, Mapping
from typing import Any

from mutascope.masking import LOGIN, TextMasker
from mutascope_worker.sandbox.variables import SECRET_NAME

#: Shorter values such as `1` stay unmasked: they occur by chance, and the masks would give them away.
_SHORTEST_VALUE = 6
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


class Masker(TextMasker):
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
        super().__init__(secrets, values)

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
