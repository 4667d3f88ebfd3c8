"""Keeps secrets out of the values that a report shows, since reports are shared."""

from __future__ import annotations

import builtins
import contextlib
import functools
import re

from ..system import open

HIDDEN = "***"
_WORD = re.compile(r"\w+")
_ALWAYS_KNOWN = frozenset((*vars(builtins), *map(str, range(100)), "b", "PosixPath"))


class KnownWords:
    """A secret has no reliable form or name. So a text shows only the words that the tested code has too."""

    def __init__(self, words: list[str]) -> None:
        self._words = _ALWAYS_KNOWN.union(words)
        #: The source files whose words are known too.
        self.files: set[str] = set()

    def only(self, text: str) -> str:
        """Hides all between two spaces if any word in it is unknown."""
        return re.sub(r"\S+", lambda found: found[0] if self._knows(found[0]) else HIDDEN, text)

    def in_path(self, path: str) -> str:
        """Hides the unknown keys in a path such as `.sessions['a']`. Attributes are always shown."""
        return re.sub(r"\[(.*?)\](?=$|[.\[])", self._key, path)

    def _key(self, found: re.Match[str]) -> str:
        is_position = re.fullmatch(r"\d{1,4}|<key \d+>", found[1])
        return found[0] if is_position or self._knows(found[1]) else f"[{HIDDEN}]"

    def _knows(self, text: str) -> bool:
        words = set(_WORD.findall(text)) - self._words
        return all(any(word in _words_of(file) for file in self.files) for word in words)


def words_in(*texts: str) -> list[str]:
    return sorted({word for text in texts for word in _WORD.findall(text)})


@functools.cache
def _words_of(file: str) -> frozenset[str]:
    with contextlib.suppress(OSError), open(file, encoding="utf-8", errors="replace") as source:
        return frozenset(_WORD.findall(source.read()))
    return frozenset()
