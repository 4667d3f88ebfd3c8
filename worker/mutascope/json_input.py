"""Typed access to untrusted JSON. Every fault is a ValueError that names the field."""

import contextlib
import gc
import json
import math
import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from mutascope.text import storable

INT_LIMIT = 2**31
MAX_DEPTH = 64

T = TypeVar("T")
Count = Annotated[int, Meta(ge=0, lt=INT_LIMIT)]
Integer = Annotated[int, Meta(gt=-INT_LIMIT, lt=INT_LIMIT)]
#: Integers are not converted to floats, so that a report is written back as it was read.
Number = Integer | Annotated[float, Meta(gt=-INT_LIMIT, lt=INT_LIMIT)]

_LARGE = 2**22
#: How our messages name each type of msgspec's errors.
_KINDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "int | float": "a number",
    "int | str": "text or a whole number",
    "bool": "true or false",
    "array": "a list",
}
#: In these mutant fields, any empty value counts as absent: PHP tools write `[]` for an empty object.
_MAY_BE_ANY_EMPTY = ("coveredBy", "killedBy", "mutascope")


def convert(value: Any, kind: type[T]) -> T:
    """Checks parsed JSON against a type. A null counts as absent, and 3.0 as a whole number."""
    try:
        return msgspec.convert(value, kind)
    except ValueError:
        pass  # retry below on a tidied copy, which is too slow to make every time
    try:
        return msgspec.convert(_tidied(value), kind)
    except msgspec.ValidationError as error:
        raise ValueError(_in_words(str(error))) from None


def _tidied(value: Any, depth: int = 0) -> Any:
    if isinstance(value, dict) and depth <= MAX_DEPTH:
        return {
            storable(key): _tidied(item, depth + 1)  # msgspec refuses a lone surrogate in any key
            for key, item in value.items()
            if item or (item is not None and key not in _MAY_BE_ANY_EMPTY)
        }
    if isinstance(value, list) and depth <= MAX_DEPTH:
        return [_tidied(item, depth + 1) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _in_words(message: str) -> str:
    """Rewords msgspec's message, which looks like "Expected `str`, got `int` - at `$.tests[0].name`"."""
    fault, _, path = message.replace("[...]", "[*]").removesuffix("`").partition(" - at `$")
    missing = re.fullmatch(r"Object missing required field `(.*)", fault.removesuffix("`"))
    parent, _, name = (f"{path}.{missing[1]}" if missing else path).rpartition(".")
    subject = repr(name) if name else "it"
    if missing:
        text = f"{subject} is missing"
    elif expected := re.match(r"Expected `(.*?)(?: \| null)?`, got", fault):
        text = f"{subject} should be {_KINDS.get(expected[1], 'an object')}"
    elif re.match(r"Expected `(int|float)` [<>]", fault):
        text = f"{subject} is out of range"
    else:
        text = f"{subject} is not valid: {fault[:200]}"
    return f"in {parent.removeprefix('.')}, {text}" if parent else text


def as_object(value: Any) -> dict[str, Any]:
    """Takes anything but an object for an empty one, such as a null or PHP's `[]`."""
    return value if isinstance(value, dict) else {}


def one_of(name: str, value: str, known: tuple[str, ...]) -> None:
    if value not in known:
        raise ValueError(f"{name!r} is {value[:40]!r}, not one of {', '.join(known)}")


def plain(value: Any, depth: int = 0, keep_nulls: bool = True) -> Any:
    """Copies free-form data, and writes NaN and the infinities as text, since JSON has no such numbers."""
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {
            key: plain(item, depth + 1, keep_nulls)
            for key, item in value.items()
            if keep_nulls or item is not None
        }
    if isinstance(value, (list, tuple)):
        return [plain(item, depth + 1, keep_nulls) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def parse_json(text: str) -> Any:
    # An empty list takes 3 bytes of text and 70 of memory. No report is nearly that dense.
    if text.count("[") + text.count("{") > max(1_000_000, len(text) // 5):
        raise ValueError("it is nested too deeply, or holds little but brackets")
    try:
        # Checking for duplicate keys doubles the time. Skip it if a large report lost no file in parsing.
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
    """Refuses repeated keys. A JSON reader keeps the last one, which would silently drop a whole file."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise ValueError(f"the key {key[:200]!r} appears twice in one object")
    return found


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which doubles the time it takes to build millions of objects."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
