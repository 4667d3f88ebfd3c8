"""How much an import may hold."""

from collections.abc import Collection

from mutascope.errors import TooLarge
from mutascope.report import document

MAX_BYTES = document.MAX_BYTES
MAX_MUTANTS = 5_000_000
MAX_TEXT_LINES = 3_000_000
MAX_MEMBERS = 100_000
#: Of a test.
MAX_NAME = 1000
#: Archives within archives. A compressed tar counts as two.
MAX_NESTING = 4
#: In the placeholders of all files, since a few bytes can name line two billion.
MAX_BLANK_LINES = 2_000_000
MAX_RATIO = 500
#: For gzip and zip, which look back only 32 KiB, and so pack no real report nearly as well.
MAX_DEFLATE_RATIO = 200
RATIO_FROM = 16 * 2**20


class PastLimit(ValueError):
    """Becomes TooLarge where the input's name is known."""

    def named(self, name: str) -> TooLarge:
        return TooLarge(f"{name} is too large: {self}.")


def limit_mutants(number: int) -> None:
    if number > MAX_MUTANTS:
        raise PastLimit(f"it has more than {MAX_MUTANTS:,} mutants")


def limit_ratio(unpacked: int, packed: int, ratio: int = MAX_RATIO) -> None:
    if unpacked > max(RATIO_FROM, packed * ratio):
        raise PastLimit(f"it unpacks to more than {ratio} times its size")


def limit_lines(texts: Collection[str]) -> None:
    """A line costs a hundred times its break. Placeholders have up to MAX_BLANK_LINES of them."""
    lines = sum(max(text.count("\n"), text.count("\r")) for text in texts)
    if lines > max(2 * MAX_BLANK_LINES, sum(map(len, texts)) // 4):
        raise PastLimit(f"it has {lines:,} lines, nearly all empty")


class ImportBudget:
    """What one input may unpack to, over all its layers and members."""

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
        """Call before reading a file into memory."""
        self._read += size
        if self._read > MAX_BYTES:
            raise PastLimit(f"it holds more than {MAX_BYTES // 2**20:,} MiB")

    def add_members(self, number: int) -> None:
        self._members += number
        if self._members > MAX_MEMBERS:
            raise PastLimit(f"it holds more than {MAX_MEMBERS:,} files")
