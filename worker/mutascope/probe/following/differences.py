"""Finds how a value differs from the one that the original had, and puts both into a few words."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from ..follow_protocol import Difference
from ..system import os
from .arrays import ArrayKey
from .known_words import KnownWords
from .parts import ARRAY, NUMBER, OPAQUE, PRINTED, TEXT, Part, Parts

#: A change of less than this share of a value is one that ordinary tolerances let pass.
TINY = 1e-4
#: How a part is shown that one of the two values does not have.
MISSING = "missing"
_WIDTH = 60


def is_same(one: Part | None, other: Part | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.kind, one.key) == (other.kind, other.key)


def changed_paths(original: Parts, again: Parts, mutant: Parts) -> Iterator[str]:
    """Yields the paths whose parts differ, unless they also differ in a second run of the original."""
    has_fixed_paths = original.keys() == again.keys()
    for path in {**original, **mutant}:
        before, now = original.get(path), mutant.get(path)
        if is_same(before, now) or not is_same(before, again.get(path)):
            continue
        if (before or has_fixed_paths) and not (before and now and before.kind == now.kind == OPAQUE):
            yield path


def is_private(name: str) -> bool:
    return name.startswith("_") or "._" in name


def difference(before: Part | None, now: Part | None, known: KnownWords) -> Difference:
    """Describes two parts that are not the same."""
    if before and now and before.kind == now.kind == ARRAY:
        return _of_arrays(before, now)
    found: Difference = {"aspect": "value", "original": shown(before, known), "mutant": shown(now, known)}
    if before and now and before.kind == now.kind == NUMBER and None not in (before.key, now.key):
        found |= _of_numbers(before.key, now.key, max(abs(before.key), abs(now.key)))
    elif before and now and before.kind == now.kind == TEXT:
        texts = known.only(before.key), known.only(now.key)
        start = max(0, len(os.path.commonprefix(texts)) - _WIDTH // 2)
        found["original"], found["mutant"] = (repr(_cut(each, start)) for each in texts)
    return found | {"mutant": "another value"} if found["mutant"] == found["original"] else found


def _of_numbers(before: float, now: float, scale: float) -> Difference:
    """Shows as many digits as it takes to tell the numbers apart."""
    if type(before) is not float and type(now) is not float:
        return {"original": _whole(before), "mutant": _whole(now)}
    digits = next((count for count in range(4, 17) if f"{before:.{count}g}" != f"{now:.{count}g}"), 17)
    size = abs(before - now) / scale if scale else 1.0
    return {"original": f"{before:.{digits}g}", "mutant": f"{now:.{digits}g}", "is_tiny": size < TINY}


def _whole(number: float | None) -> str:
    return str(number) if abs(number or 0) < 1e30 else "a huge number"


def _of_arrays(before: Part, now: Part) -> Difference:
    old: ArrayKey = before.key
    new: ArrayKey = now.key
    if old.shape != new.shape:
        return {"aspect": "shape", "original": _array(before), "mutant": _array(now)}
    if old.dtype != new.dtype:
        return {"aspect": "dtype", "original": old.dtype, "mutant": new.dtype}
    if old.checksum == new.checksum:
        words = {True: "tracked by autograd", False: "detached"}
        return {
            "aspect": "requires_grad",
            "original": words[old.requires_grad],
            "mutant": words[new.requires_grad],
        }
    if before.sample and now.sample:
        pairs = list(zip(before.sample.values, now.sample.values))
        at = max(range(len(pairs)), key=lambda index: _distance(*pairs[index]))
        if _distance(*pairs[at]):
            scale = max((abs(each) for pair in pairs for each in pair if math.isfinite(each)), default=0)
            pair = tuple(map(bool, pairs[at])) if old.dtype == "bool" else pairs[at]
            element = _index(at * before.sample.step, old.shape)
            return {"aspect": "value", "element": element, **_of_numbers(pair[0], pair[1], scale)}
    return {"aspect": "value", "original": _array(before), "mutant": "one with other elements"}


def _distance(one: float, other: float) -> float:
    if one == other or (math.isnan(one) and math.isnan(other)):
        return 0.0
    return math.inf if math.isnan(one - other) else abs(one - other)


def _index(position: int, shape: tuple[int, ...]) -> str:
    indices = []
    for size in reversed(shape):
        position, index = divmod(position, size)
        indices.append(str(index))
    return f"[{', '.join(reversed(indices))}]" if shape else ""


def shown(part: Part | None, known: KnownWords) -> str:
    if part is None:
        return MISSING
    if part.kind == NUMBER:
        return f"{part.key:.6g}" if type(part.key) is float else _whole(part.key)
    if part.kind == TEXT:
        return repr(_cut(known.only(part.key)))
    if part.kind == ARRAY:
        return _array(part)
    return _cut(known.only(part.key) if part.kind == PRINTED else part.key)


def _array(part: Part) -> str:
    key: ArrayKey = part.key
    if part.sample and not key.shape:
        return f"{part.sample.values[0]:.6g}"
    return f"{key.dtype or 'list'}[{', '.join(map(str, key.shape))}]"


def brief(parts: Parts, known: KnownWords) -> str:
    """Like `shown`, but a short list of numbers is spelled out."""
    items = [part for path, part in parts.items() if re.fullmatch(r"\[\d\]", path) and part.kind == NUMBER]
    if 0 < len(items) == len(parts) - 1 <= 6:
        return f"[{', '.join(shown(each, known) for each in items)}]"
    return shown(parts[""], known)


def _cut(text: str, start: int = 0) -> str:
    text = "..." + text[start:] if start else text
    return text if len(text) <= _WIDTH else text[: _WIDTH - 3] + "..."
