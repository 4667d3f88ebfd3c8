"""Computes anchors, which identify a mutant for as long as its function is unchanged.

Users store anchors in repositories and databases, so their values must never change. Code that cannot be
normalised safely is hashed as written: a mark may lapse too soon, but must never pass to another mutant.
"""

import re
from collections.abc import Collection
from functools import cached_property

from mutascope.report.lines import Lines
from mutascope.report.model import FileReport, Lack, Mutant
from mutascope.report.triage.code_units import CodeUnit, CodeUnits, digest, parsed, shape
from mutascope.report.triage.token_positions import TokenPositions
from mutascope.syntax.tokens import lex

_VAGUE = frozenset((Lack.LINE, Lack.COLUMNS, Lack.REPLACEMENT))
#: Finds a changed line in a hunk. Some hunks have only context lines, and so do not show the edit.
_CHANGED_ROW = re.compile("^[-+]", re.MULTILINE)
#: The length is bounded, so that a huge run of white space cannot make each mutant slow.
_BLANK = re.compile(r"[ \t\n]{0,400}")


class Anchors:
    """Computes one file's anchors. Each is `CODE.EDIT`: a digest of the function, and one of the edit.

    An anchor does not depend on the file's other mutants, so the file may list only some of them.
    """

    def __init__(self, file: FileReport) -> None:
        self._file = file
        self._places: dict[CodeUnit, TokenPositions] = {}
        self._texts: dict[CodeUnit, str] = {}
        self._replacements: dict[tuple[str, str], str] = {}

    def of(self, mutant: Mutant) -> str:
        return f"{self.code(mutant)}.{digest(*self._edit(mutant))}"

    def accepted(self, mutant: Mutant) -> list[str]:
        """Returns the anchors under which a mark on this mutant may be stored. New marks use the first.

        The second hashes the whole file. It matches older marks, made when the file could not be parsed.
        """
        if self._file.partial or self._unit(mutant) is None:
            return [self.of(mutant)]
        return [self.of(mutant), f"{self._whole}.{digest(*self._edit_in_file(mutant))}"]

    def may_have(self, mutant: Mutant, codes: Collection[str]) -> bool:
        """A cheap pre-check: whether any of `codes` is the first half of an anchor of this mutant."""
        return self.code(mutant) in codes or self._whole in codes

    def code(self, mutant: Mutant) -> str:
        """Returns the anchor's first half, the digest of the code around the mutant."""
        if self._file.partial:
            rows = [row for row in _unix(mutant.hunk).split("\n") if not row.startswith("+")]
            return digest(mutant.function, rows if mutant.hunk else self._line(mutant))
        unit = self._unit(mutant)
        return self._units.code(unit) if unit else self._whole

    def _edit(self, mutant: Mutant) -> tuple[object, ...]:
        replacement = _unix(mutant.replacement)
        if self._file.partial or not _VAGUE.isdisjoint(mutant.lacks):
            # Without exact source, only the line or the id can distinguish identical edits.
            id = "" if _CHANGED_ROW.search(mutant.hunk) and Lack.LINE not in mutant.lacks else mutant.id
            return id, *mutant.start, _unix(mutant.hunk), mutant.operator, replacement, mutant.description
        if (unit := self._unit(mutant)) is None:
            return self._edit_in_file(mutant)
        low, high = self._lines.offset(mutant.start), self._lines.offset(mutant.end)
        text = self._lines.text
        if unit not in self._places:
            self._places[unit] = TokenPositions(text, unit.start, unit.end)
        places = self._places[unit]
        if (place := places.of(low, high)) is None:
            if unit not in self._texts:
                self._texts[unit] = digest(text[unit.start : unit.end])
            return self._texts[unit], low - unit.start, high - unit.start, replacement
        if places.is_within_token(low) or places.is_within_token(high):
            return places.outline, place, "as written", replacement
        return places.outline, place, self._meaning(replacement, mutant, low)

    def _edit_in_file(self, mutant: Mutant) -> tuple[object, ...]:
        return self._lines.offset(mutant.start), self._lines.offset(mutant.end), _unix(mutant.replacement)

    def _meaning(self, replacement: str, mutant: Mutant, low: int) -> tuple[str, int]:
        """Returns a digest of the replacement, and how much it changes its first line's indentation."""
        if not (code := replacement.strip()):
            return "", 0
        start = self._lines.starts[min(mutant.start.line, len(self._lines.starts)) - 1]
        own = self._lines.text[start : _after_blank(self._lines.text, start)]
        indent, shift = own, 0
        if low < start + len(own):
            indent = own[: low - start] + replacement[: _after_blank(replacement, 0)]
            shift = len(indent) - len(own)
        key = code, indent if "\n" in code else " "
        if key not in self._replacements:
            self._replacements[key] = _meaning(*key)
        return self._replacements[key], shift

    def _unit(self, mutant: Mutant) -> CodeUnit | None:
        if not self._is_python or not _VAGUE.isdisjoint(mutant.lacks):
            return None
        text, low, high = self._lines.text, self._lines.offset(mutant.start), self._lines.offset(mutant.end)
        # An edit of whole lines includes their indentation and last line break, which no unit covers.
        low = min(_after_blank(text, low), high)
        high -= high > low and text[high - 1] == "\n"
        return self._units.holding(low, high)

    def _line(self, mutant: Mutant) -> str:
        row, rows = mutant.start.line - 1, self._lines.lines
        return rows[row][:1000] if row < len(rows) and Lack.LINE not in mutant.lacks else ""

    @cached_property
    def _is_python(self) -> bool:
        return self._file.language.lower() in ("python", "py", "python3")

    @cached_property
    def _lines(self) -> Lines:
        return Lines(_unix(self._file.source))

    @cached_property
    def _whole(self) -> str:
        """The digest of the whole file, used for a mutant that lies in no known function or statement."""
        return digest(self._lines.text)

    @cached_property
    def _units(self) -> CodeUnits:
        return CodeUnits(self._lines.text)


def _meaning(code: str, indent: str) -> str:
    """Digests code without its layout, parsed as an expression or as statements, or else as tokens."""
    if tree := parsed(f"_ = ({code}\n)"):
        return shape(tree)
    if tree := parsed(f"if _:\n{indent}{code}" if indent else "if _:\n " + code.replace("\n", "\n ")):
        return shape(tree)
    return digest(*(token[0] for token in lex(code) if token.lastgroup not in ("comment", "newline")))


def _after_blank(text: str, start: int) -> int:
    found = _BLANK.match(text, start)
    return found.end() if found else start


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
