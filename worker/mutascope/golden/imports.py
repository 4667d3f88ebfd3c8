"""Imports the function or class that a user has named, and reads its signature."""

from __future__ import annotations

import importlib
import inspect
import sys
import traceback
from typing import Any

from ..errors import BadInput
from ..text import headline, suggestion


def signature_of(target: Any) -> inspect.Signature:
    """Return the signature. From Python 3.14, keep undefined names in annotations from raising."""
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):
        options["annotation_format"] = importlib.import_module("annotationlib").Format.FORWARDREF
    return inspect.signature(target, **options)


def import_module(target: str) -> Any:
    """Import the module of `module` or `module:name`. Raises BadInput with the line that failed."""
    try:
        return importlib.import_module(target.partition(":")[0])
    except (Exception, SystemExit) as error:
        stack = traceback.extract_tb(error.__traceback__)[1:]
        frames = [each for each in stack if "importlib" not in each.filename]
        own = [each for each in frames if "-packages/" not in each.filename] or frames
        place = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        if isinstance(error, SyntaxError):
            place = f"{error.filename}, line {error.lineno}: "
        hint = " It is looked for in the working directory, and among the interpreter's packages."
        cause = f"{type(error).__name__}: {headline(str(error))}"
        advice = "" if place else hint
        raise BadInput(f"{place}The target {target} does not import: {cause}.{advice}") from None


def import_name(target: str) -> Any:
    found, (module, _, name) = import_module(target), target.partition(":")
    for part in name.split("."):
        if not hasattr(found, part):
            public = [each for each in dir(found) if not each.startswith("_")]
            known = [each for each in public if callable(getattr(found, each, None))]
            file = getattr(sys.modules[module], "__file__", None) or module
            hint = f" {headline(suggestion(part, known))}" if known else ""
            raise BadInput(f"{file} has no {name}.{hint}")
        found = getattr(found, part)
    return found
