"""Type-checked access to the JSON that a forge sends, in a webhook or an API response."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from mutascope.json_input import INT_LIMIT
from mutascope.text import storable

NAME_LIMIT = 255
URL_LIMIT = 1000

_HEADS = "refs/heads/"
_COMMIT = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_PAGE = re.compile(r"https?://[^\s/][^\s]*", re.IGNORECASE)


def cut(text: str, limit: int) -> str:
    text = storable(text)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def cut_bytes(text: str, limit: int) -> str:
    data = storable(text).encode()
    return data.decode() if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "..."


def is_page(url: str) -> bool:
    return len(url) <= URL_LIMIT and url.isprintable() and bool(_PAGE.fullmatch(url))


class Document:
    """Reads JSON fields by paths like `head.sha`. Null counts as absent. `fault` builds the errors."""

    def __init__(self, value: Any, fault: Callable[[str], Exception], prefix: str = "") -> None:
        self.value, self._fault, self._prefix = value, fault, prefix

    def get(self, name: str) -> Any:
        found, parts = self.value, name.split(".")
        for depth, part in enumerate(parts):
            if found is None and depth:
                return None
            if not isinstance(found, dict):
                raise self.wrong(".".join(parts[:depth]), "should be an object")
            found = found.get(part)
        return found

    def wrong(self, name: str, how: str) -> Exception:
        whole = f"{self._prefix}{name}".rstrip(".")
        return self._fault(f"{whole!r} {how}" if whole else f"it {how}")

    def part(self, name: str) -> "Document":
        return Document(self._typed(name, dict, "an object"), self._fault, f"{self._prefix}{name}.")

    def entries(self, name: str = "") -> list["Document"]:
        found = self.get(name) if name else self.value
        if not isinstance(found, list):
            raise self.wrong(name, "should be a list")
        return [Document(entry, self._fault, f"{self._prefix}{name}[].") for entry in found]

    def text(self, name: str, limit: int = NAME_LIMIT) -> str:
        """Read text that is only displayed. It may be absent, and is cut to the limit."""
        return "" if self.get(name) is None else cut(self._typed(name, str, "text"), limit)

    def name(self, name: str, limit: int = NAME_LIMIT) -> str:
        """Read an identifier such as a branch's name. It is rejected rather than cut or changed."""
        found: str = self._typed(name, str, "text")
        if not 0 < len(found) <= limit or storable(found) != found:
            raise self.wrong(name, f"should be a name of 1 to {limit} characters")
        return found

    def branch(self, name: str) -> str | None:
        """Read a ref such as `refs/heads/main` and return `main`. Return None for a tag or other ref."""
        if not self._typed(name, str, "text").startswith(_HEADS):
            return None
        return self.name(name, len(_HEADS) + NAME_LIMIT).removeprefix(_HEADS)

    def page(self, name: str) -> str:
        found = self.text(name, URL_LIMIT + 1)
        return found if is_page(found) else ""

    def urls(self, *names: str) -> tuple[str, ...]:
        found = (self.text(name, URL_LIMIT + 1) for name in names)
        return tuple(dict.fromkeys(url for url in found if 0 < len(url) <= URL_LIMIT))

    def commit(self, name: str) -> str:
        found: str = self._typed(name, str, "text")
        if not _COMMIT.fullmatch(found):
            raise self.wrong(name, "should be a commit of 40 or 64 hex digits")
        return found.lower()

    def earlier_commit(self, name: str) -> str | None:
        """Read an optional commit. Git writes all zeros for no commit, which gives None too."""
        if self.get(name) in (None, ""):
            return None
        found = self.commit(name)
        return found if found.strip("0") else None

    def number(self, name: str, least: int = 1, limit: int = INT_LIMIT) -> int:
        found: int = self._typed(name, int, "a whole number")
        if not least <= found < limit:
            raise self.wrong(name, f"should be from {least} to {limit - 1}")
        return found

    def id(self, name: str) -> int:
        """Read a 64-bit id, since those of comments and check runs have outgrown 32 bits."""
        return self.number(name, limit=2**63)

    def same_id(self, first: str, second: str) -> bool:
        one, other = self.get(first), self.get(second)
        return type(one) is int and type(other) is int and one == other

    def flag(self, name: str) -> bool:
        return self.get(name) is not None and self._typed(name, bool, "true or false")

    def moment(self, name: str) -> datetime | None:
        """Read a time in ISO 8601, or in GitLab's forms `2026-01-31 09:30:00 UTC` and `... +0100`."""
        if not (text := self.text(name)):
            return None
        try:
            found = datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)| UTC$", "", text))
            found = found.astimezone(UTC) if found.tzinfo else found
        except (ValueError, OverflowError):
            raise self.wrong(name, "should be a date and time") from None
        return found.replace(tzinfo=None, microsecond=0)

    def _typed(self, name: str, kind: type, described: str) -> Any:
        found = self.get(name)
        if type(found) is not kind:
            raise self.wrong(name, "is missing" if found is None else f"should be {described}")
        return found
