"""A document's mutants. This runs a million times for one upload, so the usual case makes few calls."""

import sys
from typing import Any

from mutascope.report.decoding_evidence import read_evidence
from mutascope.report.fields import INT_LIMIT, field, texts, typed
from mutascope.report.model import Lack, Mutant, Position, Status, Triage

UNKNOWN_OPERATOR = "unknown"

_MAX_TEST_PATH = 1024
_STATUSES = {status.value: status for status in Status}
_OTHER_SPELLINGS = {name.lower(): status for name, status in _STATUSES.items()} | {
    "builderror": Status.COMPILE_ERROR,
    "skipped": Status.IGNORED,
    "timedout": Status.TIMEOUT,
    "notrun": Status.PENDING,
}
_THEIRS = {
    "description": ("description", str),
    "statusReason": ("reason", str),
    "static": ("static", bool),
    "testsCompleted": ("tests_completed", int),
    "duration": ("duration_ms", float),
}
_OURS = {
    "function": ("function", str),
    "ignoredBy": ("ignored_by", str),
    "reused": ("reused", bool),
    "cause": ("cause", str),
    "nextStep": ("next_step", str),
    "killedHow": ("killed_how", str),
    "hunk": ("hunk", str),
    "device": ("device", str),
}


class TestNames(dict[Any, str]):
    """A test's id to its name as `file::name`. All mentions of a test share one string."""

    def __init__(self, test_files: dict[str, Any]) -> None:
        taken = set()
        for path, file in test_files.items():
            if len(path) > _MAX_TEST_PATH:
                raise ValueError(f"the path {path[:60]!r}... of a test file is too long")
            for test in field(file, "tests", list, []):
                key = _identifier(test.get("id") if type(test) is dict else None)
                name = field(test, "name", str, key)
                if path and name.partition("::")[0] != path:
                    name = f"{path}::{name}"
                if key not in self:
                    self[key] = f"{name} ({key})" if name in taken else name
                    taken.add(name)

    def __missing__(self, key: Any) -> str:
        text = _identifier(key)
        self[key] = name = self.get(text, text)
        return name


def read_status(name: Any) -> Status:
    status = _OTHER_SPELLINGS.get(typed(name, "status", str).replace("_", "").lower())
    if status is None:
        raise ValueError(f"{name[:40]!r} is not a known status")
    return status


def read_mutants(entries: list[Any], names: TestNames) -> list[Mutant]:
    mutants: list[Mutant] = []
    try:
        for entry in entries:
            mutants.append(_mutant(entry, names))
    except ValueError as error:
        raise ValueError(f"mutant number {len(mutants) + 1}: {error}") from None
    return mutants


def _mutant(entry: Any, names: TestNames) -> Mutant:
    if type(entry) is not dict:
        raise ValueError("it should be an object")
    get = entry.get
    key, operator, replacement, status = get("id"), get("mutatorName"), get("replacement"), get("status")
    start, end = _location(get("location"))
    mutant = Mutant(
        key if type(key) is str and key else _identifier(key),
        sys.intern(operator) if type(operator) is str else field(entry, "mutatorName", str, UNKNOWN_OPERATOR),
        start,
        end,
        replacement if type(replacement) is str else field(entry, "replacement", str, ""),
        (type(status) is str and _STATUSES.get(status)) or read_status(field(entry, "status", str)),
    )
    _copy(entry, _THEIRS, mutant)
    if tests := get("coveredBy"):
        mutant.covered_by = _tests(tests, "coveredBy", names)
    if tests := get("killedBy"):
        mutant.killed_by = _tests(tests, "killedBy", names)
    if ours := get("mutascope"):
        _copy(ours if type(ours) is dict else typed(ours, "mutascope", dict), _OURS, mutant)
        if "statusBySeed" in ours:
            mutant.by_seed = texts(ours, "statusBySeed", dict)
        if ours.get("evidence") is not None:
            mutant.evidence = read_evidence(ours["evidence"])
        if "crashedIn" in ours:
            mutant.crashed_in = tuple(_tests(texts(ours, "crashedIn"), "crashedIn", names))
        if ours.get("triage") is not None:
            mutant.triage = _triage(field(ours, "triage", dict))
        if "lacks" in ours:
            mutant.lacks = tuple(map(Lack, dict.fromkeys(texts(ours, "lacks"))))
    if replacement is None and Lack.REPLACEMENT not in mutant.lacks:
        mutant.lacks += (Lack.REPLACEMENT,)
    if operator is None and Lack.OPERATOR not in mutant.lacks:
        mutant.lacks += (Lack.OPERATOR,)
    return mutant


def _triage(entry: dict[str, Any]) -> Triage:
    """A state that this release does not know sets nothing aside."""
    note, by, at = (field(entry, name, str, "") for name in ("note", "by", "at"))
    return Triage(field(entry, "state", str), note, by, at, field(entry, "lapsed", bool, False))


def _copy(entry: dict[str, Any], fields: dict[str, tuple[str, Any]], mutant: Mutant) -> None:
    for name, (attribute, kind) in fields.items():
        value = entry.get(name)
        if value is not None:
            if type(value) is not kind or ((kind is int or kind is float) and not abs(value) < INT_LIMIT):
                value = typed(value, name, kind)
            setattr(mutant, attribute, value)


def _location(location: Any) -> tuple[Position, Position]:
    try:
        start, end = location["start"], location["end"]
        a, b, c, d = start["line"], start["column"], end["line"], end["column"]
    except (KeyError, TypeError):
        raise ValueError("'location' needs a start and an end, each with a line and a column") from None
    if not type(a) is type(b) is type(c) is type(d) is int:
        a, b, c, d = (typed(number, "location", int) for number in (a, b, c, d))
    if not (0 < a <= c < INT_LIMIT and 0 < b < INT_LIMIT and 0 < d < INT_LIMIT) or (a == c and d < b):
        raise ValueError(f"its location, {a}:{b} to {c}:{d}, is impossible")
    return Position(a, b), Position(c, d)


def _tests(keys: Any, name: str, names: TestNames) -> list[str]:
    try:
        return list(map(names.__getitem__, keys if type(keys) is list else typed(keys, name, list)))
    except TypeError:
        raise ValueError(f"{name!r} should hold only ids") from None


def _identifier(key: Any) -> str:
    if type(key) not in (str, int) or key == "":
        raise ValueError("an 'id' is missing, or is neither text nor a whole number")
    return str(key)
