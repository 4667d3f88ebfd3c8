"""Parses a project's source into an `ast` tree. All other modules parse through this one."""

import ast
import os
import threading
import warnings
from importlib.util import decode_source

from mutascope.syntax.backport import parse_newer

#: Parsing is not thread-safe: warning filters are global, and so is the parser's depth in Python 3.11.
_PARSING = threading.Lock()
if hasattr(os, "register_at_fork"):  # a forked child must not inherit the lock while it is held
    os.register_at_fork(
        before=_PARSING.acquire, after_in_parent=_PARSING.release, after_in_child=_PARSING.release
    )


def parse(source: bytes | str) -> ast.Module:
    """Like `ast.parse`, for the syntax of any Python up to 3.14. Raises nothing but SyntaxError.

    Columns count UTF-8 bytes, and leave out a byte order mark. `nodes` has the newer kinds of node.
    """
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            return _parse(source.removeprefix("\ufeff") if isinstance(source, str) else source)
    except (ValueError, LookupError) as error:
        raise SyntaxError(str(error)) from None
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply") from None


def try_parse(source: bytes | str) -> ast.Module | None:
    """Like `parse`, but returns None for what is not valid Python."""
    try:
        return parse(source)
    except SyntaxError:
        return None


def _parse(source: bytes | str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError as own:
        try:
            return parse_newer(source if isinstance(source, str) else decode_source(source))
        except SyntaxError as error:
            # Prefer Python's own message, unless Python stopped at valid newer syntax on another line.
            raise (own if error.lineno in (own.lineno, None) else error) from None
