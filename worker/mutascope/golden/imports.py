"""Imports what a user has named, and reads its signature."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from typing import Any

from ..errors import BadInput
from ..text import headline, suggestion


def signature_of(target: Any) -> inspect.Signature:
    """From Python 3.14 on, annotations are evaluated here, and may name what only a type checker imports."""
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        options["annotation_format"] = importlib.import_module("annotationlib").Format.FORWARDREF
    return inspect.signature(target, **options)


def import_module(target: str) -> Any:
    """Of `module` or `module:name`. Raises BadInput, with the line at which the import failed."""
    try:
        return importlib.import_module(target.partition(":")[0])
    except (Exception, SystemExit) as error:
        frames = [
            each for each in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in each.filename
        ]
        own = [each for each in frames if "-packages/" not in each.filename] or frames
        place = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        if isinstance(error, SyntaxError):
            place = f"{error.filename}, line {error.lineno}: "
        hint = (
            ""
            if place
            else " It is looked for in the working directory, and among the interpreter's packages."
        )
        cause = f"{type(error).__name__}: {headline(str(error))}"
        raise BadInput(f"{place}The target {target} does not import: {cause}.{hint}") from None


def import_name(target: str) -> Any:
    found, (module, _, name) = import_module(target), target.partition(":")
    for part in name.split("."):
        if not hasattr(found, part):
            known = [
                each
                for each in dir(found)
                if not each.startswith("_") and callable(getattr(found, each, None))
            ]
            file = getattr(sys.modules[module], "__file__", None) or module
            raise BadInput(
                f"{file} has no {name}. {headline(suggestion(part, known)) if known else ''}".strip()
            )
        found = getattr(found, part)
    return found
