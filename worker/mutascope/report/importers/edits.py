"""The span that differs between two versions of a text."""

import os.path
import re
from typing import TypeVar

from mutascope.report.importers.hunks import Diff, Hunk

Text = TypeVar("Text", str, list[str])

_SAME_TOKEN = re.compile(r"\w\w|[-+*/%<>=!&|^~@]{2}")


def shared_ends(old: Text, new: Text) -> tuple[int, int]:
    """How many characters or lines both start with, and how many of the rest both end with."""
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071 (of texts)
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    return head, tail


def shared_tokens(old: str, new: str) -> tuple[int, int]:
    """Like `shared_ends`, but `<` to `<=` replaces an operator and does not insert `=`."""
    head, tail = shared_ends(old, new)
    while head and any(_SAME_TOKEN.match(text, head - 1) for text in (old, new)):
        head -= 1
    while tail and any(
        len(text) > tail and _SAME_TOKEN.match(text, len(text) - tail - 1) for text in (old, new)
    ):
        tail -= 1
    return head, tail


def line_diff(old: str, new: str) -> Diff | None:
    """One hunk with three lines of context. difflib would take quadratic time on a long function."""
    before, after = old.rstrip().split("\n"), new.rstrip().split("\n")
    if before == after:
        return None
    head, tail = shared_ends(before, after)
    top, end = max(head - 3, 0), len(before) - tail
    parts = before[top:head], before[head:end], after[head : len(after) - tail], before[end : end + 3]
    return Diff(
        "",
        [Hunk(top + 1, [sign + line for sign, lines in zip(" -+ ", parts, strict=True) for line in lines])],
    )
