"""Finds and reads a project's settings, and refuses those that would be silently ignored where they stand.

The pytest plugins import this, so it must work on Python 3.9.
"""

import difflib
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .errors import BadInput
from .text import read_text

MAX_BYTES = 2**20
FILE_NAMES = ("mutascope.toml", "pyproject.toml")
#: pytest's own settings files in the order in which it tries them, each with its section.
PYTEST_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), "pytest"),
    "pyproject.toml": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
NAME = "mutascope"
WHERE = (
    "Settings go either in [tool.mutascope] of pyproject.toml or at the top of mutascope.toml, "
    "and only one of the two is read."
)
#: A table with one of these keys is surely meant for us. Keys such as `python` could be another tool's.
_TELLING_KEYS = {"mutate", "fail-under", "pytest-args", "max-time", "skip-operator", "golden", "optim"}
#: Other tools read their settings from these files, so users may put ours there too.
_SHARED = {*PYTEST_FILES, "tox.toml"} - {"pyproject.toml"}
#: Matches the stem and suffix of a settings file, but not a backup such as `mutascope.toml.bak`.
_FILE = re.compile(r"\.?([\w-]+?)(?:rc)?(?:\.(?:to?m?l|tmol|tom|ini|cfg|conf|config|ya?ml|json))?(?:\.txt)?")
_SECTION = re.compile(r"^\[(?:tools?[:.])?([\w-]+)[].:]", re.MULTILINE | re.IGNORECASE)


def toml() -> Any:
    """Returns the TOML module. Before Python 3.11 it is tomli, which pytest depends on."""
    return importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")


def _parsed(text: str) -> dict[str, Any]:
    return dict(toml().loads(re.sub(r"\r\n?", "\n", text)))


def file_of(project: Path) -> Path:
    own, shared = (project / name for name in FILE_NAMES)
    return own if os.path.lexists(own) else shared


def read_table(project: Path) -> tuple[Path, dict[str, Any]]:
    """Reads `mutascope.toml` if there is one, or else `[tool.mutascope]` of `pyproject.toml`."""
    file = file_of(project)
    if not os.path.lexists(file):
        return file, {}
    return file, parse_table(read_text(file, MAX_BYTES), file.name, file)


def parse_table(text: str, name: str, file: object) -> dict[str, Any]:
    """Parses the settings file called `name`, and refuses misplaced settings. Errors call it `file`."""
    try:
        document = _parsed(text)
    except toml().TOMLDecodeError as error:
        raise BadInput(f"{file} is not valid TOML: {error}.") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{file} is nested too deeply or holds too long a number.") from None
    for path, _ in _tables_of_ours(document):
        if path != ("tool", NAME):
            heading = ".".join(f'"{key}"' if "." in key else key for key in path)
            raise BadInput(f"{file}: the table [{heading:.200}] would be ignored. {WHERE}")
    if name == FILE_NAMES[0] and "tool" not in document:
        return document
    tools = document.pop("tool", {})
    tools = tools if isinstance(tools, dict) else {"tool": tools}
    table = tools.pop(NAME, {})
    if not isinstance(table, dict):
        raise BadInput(f"{file}: tool.mutascope should be a table.")
    for key, value in (*document.items(), *tools.items()):
        # In pyproject.toml, the tables beside ours belong to other tools.
        if name == FILE_NAMES[0] or (key in _TELLING_KEYS and not isinstance(value, dict)):
            raise BadInput(f"{file}: {key!r:.60} is outside [tool.mutascope] and would be ignored. {WHERE}")
    return table


def _is_like(word: str, name: str, least: float = 0.8) -> bool:
    """Whether `word` is `name`, allowing for case, punctuation and typos."""
    return bool(difflib.get_close_matches(re.sub(r"[\W_]", "", word.lower()), [name], cutoff=least))


def _tables_of_ours(document: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yields the key path and content of each table that seems meant for us, even if it is misplaced."""
    pending: list[tuple[tuple[str, ...], dict[str, Any]]] = [((), document)]
    while pending:
        above, table = pending.pop()
        for key, value in table.items():
            inner = value[0] if isinstance(value, list) and value else value  # as in [[tool.mutascope]]
            if not isinstance(inner, dict):
                continue
            is_in_place = not above or _is_like(above[-1], "tool", 0.7)
            is_named = NAME in key.lower() or _is_like(key, NAME)
            if is_named and (is_in_place or not _TELLING_KEYS.isdisjoint(inner)):
                yield (*above, key), inner
            else:
                pending.append(((*above, key), inner))


def refuse_stray_settings(used: Path, keys: Iterable[str]) -> None:
    """Raises BadInput if a file beside `used`, the real settings file, sets one of the settings in `keys`."""
    for path in sorted(used.parent.glob("*")):
        parts = _FILE.fullmatch(path.name.lower())
        is_ours = bool(parts and _is_like(parts[1], NAME))
        # A mutascope.toml may overrule pyproject.toml on purpose.
        is_misnamed = bool(parts and _is_like(parts[1], "pyproject")) and path.name != "pyproject.toml"
        is_shared = path.name in _SHARED or is_misnamed
        # On a case-insensitive file system, another spelling may be the same file as `used`.
        if (
            not (is_ours or is_shared)
            or not path.is_file()
            or (used.exists() and os.path.samefile(path, used))
        ):
            continue
        try:
            text = read_text(path, MAX_BYTES)
        except BadInput:
            continue
        if _has_our_table(text) or (is_ours and _has_setting(text, keys)):
            raise BadInput(f"{path} holds settings that would be ignored. {WHERE}")


def _has_our_table(text: str) -> bool:
    try:
        return any(table for _, table in _tables_of_ours(_parsed(text)))
    except (RecursionError, ValueError):
        return any(_is_like(name, NAME) for name in _SECTION.findall(text))


def _has_setting(text: str, keys: Iterable[str]) -> bool:
    """Whether the first key is a setting. A report or CI workflow may have such a key further down."""
    first = re.search(r"""^[\s{\["']*([A-Za-z][\w-]*)""", text, re.MULTILINE)
    return bool(first and first[1].lower().replace("_", "-") in keys)
