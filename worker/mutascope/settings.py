"""A run's settings, from the project's file and the command line."""

import dataclasses
import difflib
import json
import math
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutascope import settings_file
from mutascope.errors import BadInput
from mutascope.golden.suites.settings import GoldenSuite, read_suites
from mutascope.mutate.ignore import RULES
from mutascope.mutate.ignore.custom import SETTING_RULES, CustomIgnores, read_helper, read_pattern
from mutascope.mutate.operators.selection import known_names
from mutascope.optim import suites as optim_suites
from mutascope.text import suggestion

MODES = ("auto", "cold", "fresh", "plain")
GPU_POLICIES = ("never", "prefer", "require")
#: As the value of `events`, this stands for standard output.
STDOUT = "-"
TOKEN_VARIABLE = "MUTASCOPE_TOKEN"
#: These settings only say where a report is uploaded, so they cannot change a verdict.
_UPLOAD_KEYS = ("upload", "url", "project")
_OF_A_RUN = ("jobs", "mode", "timeout", "baseline_timeout", "max_memory", "copy")


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value or "\0" in value:
        raise ValueError(f"expected text, got {value!r}")
    return value


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, (list, tuple)) else [value]))


def _arguments(value: Any) -> tuple[str, ...]:
    words = shlex.split(value) if isinstance(value, str) else value
    if not isinstance(words, (list, tuple)) or not all(isinstance(w, str) and "\0" not in w for w in words):
        raise ValueError(f"expected a list of strings, got {value!r}")
    return tuple(words)


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, got {value!r}")
    return value


def _between(low: int, high: int, kind: type = float) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) not in (int, kind) or not low <= value <= high:
            noun = "a whole number" if kind is int else "a number"
            raise ValueError(f"expected {noun} from {low} to {high}, got {value!r}")
        return value

    return check


def _quantity(units: Mapping[str, float], example: str) -> Callable[[Any], float]:
    def check(value: Any) -> float:
        match = re.fullmatch(r"(\d{1,15}(?:\.\d*)?|\.\d+) *([a-z]*)", str(value).strip().lower())
        if not match or match[2] not in units or not 0 < float(match[1]) < math.inf:
            raise ValueError(f"expected a positive amount such as {example}, got {value!r}")
        return float(match[1]) * units[match[2]]

    return check


def _choice(known: tuple[str, ...]) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if _text(value) not in known:
            raise ValueError(f"{value!r} is unknown. {suggestion(value, known)}")
        return str(value)

    return check


def _rules(value: Any) -> tuple[str, ...]:
    names = tuple(map(_choice((*RULES, "all")), _texts(value)))
    return tuple(RULES) if "all" in names else names


def _entries(read: Callable[[str], object]) -> Callable[[Any], tuple[str, ...]]:
    def check(value: Any) -> tuple[str, ...]:
        for entry in _texts(value):
            read(entry)
        return _texts(value)

    return check


def _operators(value: Any) -> tuple[str, ...]:
    names = [name.strip() for text in _texts(value) for name in text.split(",")]
    for name in names:
        known = known_names()
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}? " if close else ""
            raise ValueError(
                f"{name!r} is not an operator or a family of operators. "
                f"{hint}`mutascope operators` lists them."
            )
    return tuple(dict.fromkeys(names))


def _suites(read: Callable[[Any], object]) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        try:
            read(value)
            json.dumps(value)
        except BadInput as error:
            raise ValueError(str(error)) from None
        except TypeError:
            raise ValueError("a suite's settings cannot hold a date or a time") from None
        return value

    return check


def _shard(value: Any) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", _text(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"expected K/N with K from 1 to N, such as 2/4, got {value!r}")
    return int(match[1]), int(match[2])


_seconds = _quantity({"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}, "90, 90s, 15m or 2h")
_size = _quantity(
    {"": 2**20} | {p + s: 2**n for p, n in (("m", 20), ("g", 30)) for s in ("", "b", "ib")}, "512M or 8G"
)


def _setting(check: Callable[[Any], Any], default: Any = None, key: str = "") -> Any:
    return field(default=default, metadata={"check": check, "key": key})


@dataclass(frozen=True)
class Settings:
    project: Path
    mutate: tuple[str, ...] = _setting(_texts, ())
    exclude: tuple[str, ...] = _setting(_texts, ())
    no_ignore: tuple[str, ...] = _setting(_rules, ())
    check_helper: tuple[str, ...] = _setting(_entries(read_helper), ())
    logging_helper: tuple[str, ...] = _setting(_entries(lambda entry: read_helper(entry, False)), ())
    ignore_pattern: tuple[str, ...] = _setting(_entries(read_pattern), ())
    operator: tuple[str, ...] = _setting(_operators, ())
    skip_operator: tuple[str, ...] = _setting(_operators, ())
    pytest_args: tuple[str, ...] = _setting(_arguments, ())
    python: str | None = _setting(_text)
    jobs: int | None = _setting(_between(1, 1024, int))
    report: str | None = _setting(_text)
    events: str | None = _setting(_text)
    since: str | None = _setting(_text)
    shard: tuple[int, int] | None = _setting(_shard)
    sample: int | None = _setting(_between(1, 10**9, int))
    id: str | None = _setting(_text)
    no_cache: bool = _setting(_switch, False)
    fail_under: float | None = _setting(_between(0, 100))
    max_time: float | None = _setting(_seconds)
    mode: str = _setting(_choice(MODES), "auto")
    all_tests: bool = _setting(_switch, False)
    matrix: bool = _setting(_switch, False)
    no_diagnosis: bool = _setting(_switch, False)
    seed: int = _setting(_between(0, 2**31 - 1, int), 0)
    seeds: int = _setting(_between(1, 100, int), 1)
    timeout: float = _setting(_seconds, 10.0)
    baseline_timeout: float = _setting(_seconds, 900.0)
    max_memory: float | None = _setting(_size)
    copy: tuple[str, ...] = _setting(_texts, ())
    upload: bool = _setting(_switch, False)
    url: str | None = _setting(_text)
    #: The project's name on the server.
    project_name: str | None = _setting(_text, key="project")
    #: `gpu`, `setup` and `lock_files` apply only to jobs on workers.
    gpu: str = _setting(_choice(GPU_POLICIES), "prefer")
    setup: tuple[str, ...] = _setting(_texts, ())
    lock_files: tuple[str, ...] = _setting(_texts, ())
    #: The golden and optimizer suites by name, as plain dicts that can be sent to the tested interpreter.
    golden: dict[str, Any] | None = field(
        default=None, hash=False, metadata={"check": _suites(read_suites), "key": ""}
    )
    optim: dict[str, Any] | None = field(
        default=None, hash=False, metadata={"check": _suites(optim_suites.read_suites), "key": ""}
    )
    for_report: str | None = _setting(_text, key="for")
    settings_from: str | None = _setting(_text)
    #: With `--settings-from`: the settings whose local edits are ignored, and whether the working tree's
    #: settings equal those in use.
    overruled: tuple[str, ...] = ()
    is_as_in_tree: bool = True

    @property
    def outputs(self) -> list[str]:
        """The report and the event file, relative to the project, if they lie inside it."""
        paths = (
            Path(os.path.realpath(name)) for name in (self.report, self.events) if name and name != STDOUT
        )
        inside = (path for path in paths if path.is_relative_to(self.project))
        return [path.relative_to(self.project).as_posix() for path in inside]

    @property
    def ignore_settings(self) -> dict[str, list[str]]:
        """The entries of each setting that adds to the ignore rules, if it has any."""
        entries = {key: list(getattr(self, _FIELDS[key].name)) for key in SETTING_RULES}
        return {key: found for key, found in entries.items() if found}

    @property
    def custom_ignores(self) -> CustomIgnores:
        return CustomIgnores(
            tuple(map(read_helper, self.check_helper)),
            tuple(map(read_helper, self.logging_helper)),
            tuple(map(read_pattern, self.ignore_pattern)),
        )

    @property
    def suites(self) -> tuple[GoldenSuite, ...]:
        return read_suites(self.golden or {})

    @property
    def golden_data(self) -> set[str]:
        return {os.path.normpath(suite.data) for suite in self.suites}

    @property
    def suite_files(self) -> set[str]:
        """The files from which pytest collects golden cases and optimizer checks instead of tests."""
        return self.golden_data | (set(settings_file.FILE_NAMES) if self.optim else set())


_FIELDS = {
    f.metadata["key"] or f.name.replace("_", "-"): f for f in dataclasses.fields(Settings) if f.metadata
}
_KEYS = {f.name: key for key, f in _FIELDS.items()}


def load_settings(project: Path, flags: Mapping[str, Any]) -> Settings:
    """Reads the project's settings file. A flag that was given replaces the file's value."""
    project = project_folder(project)
    file, table = settings_file.read_table(project)
    settings_file.refuse_stray_settings(file, _FIELDS)
    return settings_of(project, file, table, flags)


def remembered(settings: Settings) -> dict[str, Any]:
    """Returns the non-default settings for running tests, such as `jobs`, to store in `report.engine`."""
    plain = Settings(settings.project)
    changed = (name for name in _OF_A_RUN if getattr(settings, name) != getattr(plain, name))
    found = {_KEYS[name]: getattr(settings, name) for name in changed}
    if settings.max_memory:
        found["max-memory"] = settings.max_memory / 2**20
    return {"settings": found} if found else {}


def settings_of_run(present: Settings, engine: Mapping[str, Any], flags: Mapping[str, Any]) -> Settings:
    """Applies the settings stored in a report's `engine` to `present`. Flags take precedence."""
    stored, seeds = engine.get("settings"), engine.get("seeds")
    table = {
        key: stored[key] for key in map(_KEYS.get, _OF_A_RUN) if isinstance(stored, dict) and key in stored
    }
    table |= {"pytest-args": engine.get("pytestArgs"), "python": engine.get("python")}
    table |= {"seed": seeds[0] if seeds and isinstance(seeds, list) else None}
    known = {key: value for key, value in table.items() if key and value is not None}
    run = settings_of(present.project, "The last run", known, flags)
    flagged = {name for name, value in flags.items() if value is not None}
    names = {_FIELDS[key].name for key in known} | flagged
    return dataclasses.replace(present, **{name: getattr(run, name) for name in (*names, "max_time")})


def project_folder(project: Path) -> Path:
    if not os.path.isdir(project):
        is_file = os.path.exists(project)
        hint = "It is a file; name its project and pass --mutate." if is_file else "No such folder."
        raise BadInput(f"{project} is not a project folder. {hint}")
    return project.resolve()


def settings_of(project: Path, file: object, table: Mapping[str, Any], flags: Mapping[str, Any]) -> Settings:
    """Validates a table of settings and merges the flags into it. `file` names the table in errors."""
    values = {}
    for name, value in table.items():
        if name not in _FIELDS:
            raise BadInput(f"{file}: unknown setting {name!r}. {suggestion(name, _FIELDS)}")
        values[_FIELDS[name].name] = checked(name, value, f"{file}: {name}")
    # Relative paths in the file start at the project, not at the current folder.
    for name in values.keys() & {"report", "for_report"}:
        values[name] = str(project / os.path.expanduser(values[name]))
    if values.get("events", STDOUT) != STDOUT:
        values["events"] = str(project / os.path.expanduser(values["events"]))
    if "/" in values.get("python", ""):
        values["python"] = str(project / os.path.expanduser(values["python"]))
    for name, value in flags.items():
        if value is not None and value is not False and value != ():
            values[name] = checked(_KEYS[name], value, f"--{_KEYS[name]}")
    return Settings(project, **values)


def checked(name: str, value: Any, where: str) -> Any:
    try:
        return _FIELDS[name].metadata["check"](value)
    except ValueError as error:
        raise BadInput(f"{where}: {error}") from None


def without_upload_keys(data: bytes) -> bytes:
    """Returns a settings file's content without the upload settings, for comparing two versions."""
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (RecursionError, ValueError):
        return data
    tools = document.get("tool")
    for table in (document, tools.get("mutascope") if isinstance(tools, dict) else None):
        for key in _UPLOAD_KEYS:
            # In pyproject.toml, `project` is also the name of the metadata table, which must be kept.
            if isinstance(table, dict) and isinstance(table.get(key), (str, bool)):
                del table[key]
    if isinstance(tools, dict):
        document["tool"] = {name: table for name, table in tools.items() if name != "mutascope" or table}
    rest = {name: value for name, value in document.items() if name != "tool" or value}
    return ascii(rest).encode() if rest else b""
