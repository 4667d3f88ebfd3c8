"""What a project adds to the ignore rules: the names of its helpers, and patterns."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

#: The settings that add to the ignore rules, each with the rule that it feeds.
SETTING_RULES = {
    "check-helper": "check-message",
    "logging-helper": "logging-helper",
    "ignore-pattern": "pattern",
}


@dataclass(frozen=True)
class Helper:
    #: A function's name, with as much of its module or object as is needed. `*` stands for any text.
    name: str
    #: The keyword of its message, or its position counted from 1. Empty if that is to be inferred.
    argument: str = ""

    def matches(self, names: Iterable[str]) -> bool:
        return any(fnmatchcase(f".{name}", f"*.{self.name}") for name in names)


def read_helper(entry: str, takes_argument: bool = True) -> Helper:
    """Reads `NAME` or `NAME:ARGUMENT`. Raises ValueError."""
    name, colon, argument = entry.strip().partition(":")
    if not all(part.replace("*", "_").isidentifier() for part in name.split(".")):
        raise ValueError(f"expected one function's name, such as `require` or `checks.need_*`, got {entry!r}")
    if not name.strip("*."):
        raise ValueError(f"{entry!r} would match every call")
    if colon and not takes_argument:
        raise ValueError(f"the whole call is ignored, so {entry!r} cannot name an argument")
    if colon and not (argument.isidentifier() or re.fullmatch(r"[1-9][0-9]?", argument)):
        raise ValueError(f"expected a keyword or a position from 1 after the colon, got {entry!r}")
    return Helper(name, argument)


def read_pattern(entry: str) -> re.Pattern[str]:
    """Compiles a regular expression. Raises ValueError."""
    if "\b" in entry:
        raise ValueError(f"{entry!r} holds a backspace. In TOML, put a pattern with `\\b` in single quotes")
    try:
        with warnings.catch_warnings(action="ignore"):
            pattern = re.compile(entry)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{entry!r} is not a regular expression: {error}") from None
    if pattern.search("") and pattern.search("x"):
        raise ValueError(f"{entry!r} would match every line")
    return pattern


@dataclass(frozen=True)
class CustomIgnores:
    check_helpers: tuple[Helper, ...] = ()
    logging_helpers: tuple[Helper, ...] = ()
    patterns: tuple[re.Pattern[str], ...] = ()
