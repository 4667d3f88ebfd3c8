"""Refuses settings in a file that Mutascope does not read, so that they are not silently ignored."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from mutascope.errors import BadInput
from mutascope.settings_file import MAX_BYTES, NAME, PYTEST_FILES, WHERE, is_like, tables_of_ours, toml
from mutascope.text import read_text

#: Other tools read their settings from these files, so users may put ours there too.
_SHARED = {*PYTEST_FILES, "tox.toml"} - {"pyproject.toml"}
#: Matches the stem and suffix of a settings file, but not a backup such as `mutascope.toml.bak`.
_FILE = re.compile(r"\.?([\w-]+?)(?:rc)?(?:\.(?:to?m?l|tmol|tom|ini|cfg|conf|config|ya?ml|json))?(?:\.txt)?")
_SECTION = re.compile(r"^\[(?:tools?[:.])?([\w-]+)[].:]", re.MULTILINE | re.IGNORECASE)


def refuse_stray_settings(used: Path, keys: Iterable[str]) -> None:
    """Raises BadInput if a file beside `used`, the real settings file, sets one of the settings in `keys`."""
    for path in sorted(used.parent.glob("*")):
        parts = _FILE.fullmatch(path.name.lower())
        is_ours = bool(parts and is_like(parts[1], NAME))
        # A mutascope.toml may overrule pyproject.toml on purpose.
        is_misnamed = bool(parts and is_like(parts[1], "pyproject")) and path.name != "pyproject.toml"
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
        return any(table for _, table in tables_of_ours(toml().loads(re.sub(r"\r\n?", "\n", text))))
    except (RecursionError, ValueError):
        return any(is_like(name, NAME) for name in _SECTION.findall(text))


def _has_setting(text: str, keys: Iterable[str]) -> bool:
    """Whether the first key is a setting. A report or CI workflow may have such a key further down."""
    first = re.search(r"""^[\s{\["']*([A-Za-z][\w-]*)""", text, re.MULTILINE)
    return bool(first and first[1].lower().replace("_", "-") in keys)
