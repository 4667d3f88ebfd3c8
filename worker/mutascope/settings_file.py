"""Finds and reads a project's settings. The pytest plugins do so too, so this must work on Python 3.9."""

import importlib
import re
import sys
from pathlib import Path
from typing import Any

from .errors import BadInput
from .text import read_text

MAX_BYTES = 2**20
FILE_NAMES = ("mutascope.toml", "pyproject.toml")


def toml() -> Any:
    """Where the standard library has no reader, pytest brings one."""
    return importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")


def file_of(project: Path) -> Path:
    own, shared = (project / name for name in FILE_NAMES)
    return own if own.exists() else shared


def read_table(project: Path) -> tuple[Path, dict[str, Any]]:
    """`mutascope.toml` if there is one, else `[tool.mutascope]` of `pyproject.toml`."""
    if not (file := file_of(project)).exists():
        return file, {}
    return file, parse_table(read_text(file, MAX_BYTES), file.name, file)


def parse_table(text: str, name: str, file: object) -> dict[str, Any]:
    """`file` is what errors call it."""
    try:
        document = toml().loads(re.sub(r"\r\n?", "\n", text))
    except toml().TOMLDecodeError as error:
        raise BadInput(f"{file} is not valid TOML: {error}.") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{file} is nested too deeply or holds too long a number.") from None
    if name == FILE_NAMES[0] and set(document) != {"tool"}:
        return dict(document)
    tools = document.get("tool", {})
    table = tools.get("mutascope", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise BadInput(f"{file}: tool.mutascope should be a table.")
    return table
