"""Refuses settings that lie in a file which is not read, since they would be ignored without a word."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.settings_file import MAX_BYTES, NAME, PYTEST_FILES, WHERE, is_like, tables_of_ours, toml
from mutascope.text import read_text

#: Other tools take their settings from these, so users try them.
_SHARED = {*PYTEST_FILES, "tox.toml"} - {"pyproject.toml"}
#: A name and the suffix of a settings file. A copy such as `mutascope.toml.bak` is not meant to be read.
_FILE = re.compile(r"\.?([\w-]+?)(?:rc)?(?:\.(?:to?m?l|tmol|tom|ini|cfg|conf|config|ya?ml|json))?(?:\.txt)?")
_SECTION = re.compile(r"^\[(?:tools?[:.])?([\w-]+)[].:]", re.MULTILINE | re.IGNORECASE)


def refuse_stray_settings(used: Path, keys: Iterable[str]) -> None:
    """Looks at the files beside `used`, the one that is read if it exists. `keys` are the settings' names."""
    for path in sorted(used.parent.glob("*")):
        parts = _FILE.fullmatch(path.name.lower())
        is_ours = bool(parts and is_like(parts[1], NAME))
        # A mutascope.toml may overrule pyproject.toml on purpose.
        is_misnamed = bool(parts and is_like(parts[1], "pyproject")) and path.name != "pyproject.toml"
        is_shared = path.name in _SHARED or is_misnamed
        # Where file names ignore case, another spelling is the very file that is read.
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
        return any(table for _, table in tables_of_ours(toml().loads(re.sub(r"\r\n?", "\n", text))))
    except (RecursionError, ValueError):
        return any(is_like(name, NAME) for name in _SECTION.findall(text))


def _has_setting(text: str, keys: Iterable[str]) -> bool:
    """As the first entry, since a report or a CI workflow of this name may have such a word further down."""
    first = re.search(r"""^[\s{\["']*([A-Za-z][\w-]*)""", text, re.MULTILINE)
    return bool(first and first[1].lower().replace("_", "-") in keys)
