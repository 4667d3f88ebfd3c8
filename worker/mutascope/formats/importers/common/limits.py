"""The limits on the size of an import."""

from collections.abc import Collection

from mutascope.errors import TooLarge
from mutascope.report import document

MAX_BYTES = document.MAX_BYTES
MAX_MUTANTS = 5_000_000
MAX_TEXT_LINES = 3_000_000
MAX_MEMBERS = 100_000
#: The longest name of a test that is kept whole.
MAX_NAME = 1000
#: How deeply archives may be nested. A compressed tar counts as two levels.
MAX_NESTING = 4
#: The most blank lines in all placeholder sources, since a few bytes of input can name line two billion.
MAX_BLANK_LINES = 2_000_000
MAX_RATIO = 500
#: The highest ratio allowed for gzip and zip. With their 32 KiB window, no real report comes near it.
MAX_DEFLATE_RATIO = 200
RATIO_FROM = 16 * 2**20


class PastLimit(ValueError):
    """An input exceeds a limit. The caller that knows the input's name turns this into TooLarge."""

    def named(self, name: str) -> TooLarge:
        return TooLarge(f"{name} is too large: {self}.")


def limit_mutants(number: int) -> None:
    if number > MAX_MUTANTS:
        raise PastLimit(f"it has more than {MAX_MUTANTS:,} mutants")


def limit_ratio(unpacked: int, packed: int, ratio: int = MAX_RATIO) -> None:
    if unpacked > max(RATIO_FROM, packed * ratio):
        raise PastLimit(f"it unpacks to more than {ratio} times its size")


def limit_lines(texts: Collection[str]) -> None:
    """Refuses text that is mostly line breaks, since each line takes about 100 bytes of memory."""
    lines = sum(max(text.count("\n"), text.count("\r")) for text in texts)
    if lines > max(2 * MAX_BLANK_LINES, sum(map(len, texts)) // 4):
        raise PastLimit(f"it has {lines:,} lines, nearly all empty")


class ImportBudget:
    """Counts the bytes and files that one input unpacks to, over all its layers, against the limits."""

    def __init__(self, packed: int) -> None:
        self._packed = packed
        self._members = self._read = 0
        self._spent = 0

    def spend(self, size: int) -> None:
        self._spent += size
        if self._spent > MAX_BYTES:
            raise PastLimit(f"it unpacks to more than {MAX_BYTES // 2**20:,} MiB")
        limit_ratio(self._spent, self._packed)

    def admit(self, size: int) -> None:
        """Counts a file that is about to be read into memory."""
        self._read += size
        if self._read > MAX_BYTES:
            raise PastLimit(f"it holds more than {MAX_BYTES // 2**20:,} MiB")

    def add_members(self, number: int) -> None:
        self._members += number
        if self._members > MAX_MEMBERS:
            raise PastLimit(f"it holds more than {MAX_MEMBERS:,} files")
