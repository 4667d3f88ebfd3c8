"""Typed access to untrusted JSON. Every fault is a ValueError that names the field."""

import contextlib
import gc
import json
import math
from collections.abc import Iterator
from typing import Any

INT_LIMIT = 2**31
MAX_DEPTH = 64
REQUIRED: Any = object()

_LARGE = 2**22
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list"}


def field(parent: Any, name: str, kind: type, default: Any = REQUIRED) -> Any:
    """A null counts as absent."""
    value = parent.get(name) if type(parent) is dict else None
    if value is not None:
        return typed(value, name, kind)
    if default is REQUIRED:
        raise ValueError(f"{name!r} is missing")
    return default


def typed(value: Any, name: str, kind: type) -> Any:
    if kind is int and type(value) is float and value.is_integer():
        value = int(value)
    fits = issubclass(type(value), (int, float) if kind is float else kind)
    if not fits or (type(value) is bool and kind is not bool):
        raise ValueError(f"{name!r} should be {_KINDS.get(kind, 'an object')}")
    if (kind is int or kind is float) and not abs(value) < INT_LIMIT:
        raise ValueError(f"{name!r} is out of range")
    return value


def count(parent: Any, name: str, default: Any = REQUIRED) -> Any:
    value = field(parent, name, int, default)
    if value is not None and value < 0:
        raise ValueError(f"{name!r} is negative")
    return value


def texts(parent: Any, name: str, kind: type = list) -> Any:
    """A list or an object that holds only strings."""
    found = field(parent, name, kind, kind())
    if not all(isinstance(value, str) for value in (found.values() if kind is dict else found)):
        raise ValueError(f"{name!r} should hold only strings")
    return found


def line_numbers(parent: Any, name: str) -> list[int]:
    found: list[int] = field(parent, name, list, [])
    if not all(type(line) is int and 0 <= line < INT_LIMIT for line in found):
        raise ValueError(f"{name!r} should hold only line numbers")
    return sorted(set(found) - {0})  # coverage.py gives an empty module a line 0


def choice(parent: Any, name: str, known: tuple[str, ...]) -> str:
    value: str = field(parent, name, str)
    if value not in known:
        raise ValueError(f"{name!r} is {value[:40]!r}, not one of {', '.join(known)}")
    return value


def plain(value: Any, depth: int = 0) -> Any:
    """A copy of free-form data that any JSON reader takes: NaN and the infinities become text."""
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item, depth + 1) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def parse_json(text: str) -> Any:
    # An empty list takes 3 bytes of text and 70 of memory. No report is nearly that dense.
    if text.count("[") + text.count("{") > max(1_000_000, len(text) // 5):
        raise ValueError("it is nested too deeply, or holds little but brackets")
    try:
        # Looking for repeated keys doubles the time, so a large report gets it only if it has lost a file.
        if len(text) > _LARGE:
            document = json.loads(text)
            files = document.get("files") if isinstance(document, dict) else None
            if isinstance(files, dict) and len(files) == text.count('"mutants"'):
                return document
            del document, files
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        cut = error.msg.startswith("Unterminated") or error.pos >= len(text.rstrip()) > 0
        what = "cut short" if cut else "broken"
        raise ValueError(f"its JSON is {what} at line {error.lineno} ({error.msg})") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON readers keep the last of two equal keys, which would drop a whole file unseen."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise ValueError(f"the key {key[:200]!r} appears twice in one object")
    return found


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Building millions of objects, none in a cycle, takes twice as long with the collector on."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
