"""Tells a file's format by its content, and hands it to its reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mutascope.formats.importers import (
    cosmic_ray,
    coverage,
    gremlins,
    junit,
    mutmut2,
    mutmut2_html,
    mutmut3,
    stryker,
)
from mutascope.formats.importers.common import safe_sqlite
from mutascope.formats.importers.common.limits import limit_lines
from mutascope.formats.importers.common.safe_xml import parse_xml
from mutascope.json_input import parse_json
from mutascope.report.model import Report
from mutascope.text import decode, why_not_text

_KNOWN = "Known are Stryker's schema, mutmut 2 and 3, cosmic-ray, pytest-gremlins, JUnit XML and coverage.py"
_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*+[A-Za-z]|\(B)")
#: The first line that matches one of these decides the format. Lines above it are a title or a shell prompt.
_MARKS = {
    "XML": r"<(?:\?xml|!DOCTYPE|!--|[A-Za-z])",
    "cosmic-ray dump": cosmic_ray.DUMP_MARK,
    "JSON": r'\{\s*+(?:["}]|\Z)|\[\s*+(?:[]["{]|\Z)',
    "mutmut 2 results": mutmut2.RESULTS_MARK,
    "mutmut 2 page": mutmut2_html.TEXT_MARK,
    "mutmut 3 results": mutmut3.MARK,
    "cosmic-ray report": cosmic_ray.TEXT_MARK,
}
_ANY_MARK = re.compile(
    "^[ \t]*+(?:" + "|".join(f"(?P<m{index}>{mark})" for index, mark in enumerate(_MARKS.values())) + ")",
    re.MULTILINE,
)
#: Every JSON format that can be large has one of these keys, so a large text without them is not parsed.
_LIST_KEYS = ("files", "results", "exit_code_by_key", "mutationScore")
#: Patterns that the start of a large report must contain. Stryker's `files` may follow a large field.
_OPENINGS = {
    "JSON": '"(' + "|".join((*_LIST_KEYS, "schemaVersion", "testFiles", "mutascope")) + ')"',
    "XML": r"<(coverage|testsuites?|(?i:html))\b",
}
START_BYTES = 4 * 2**20
_MAX_TITLE_LINES = 10
_MARK_WITHIN, _WRAPPED_WITHIN = 2**20, 2**26
_TEXT_READERS: dict[str, Callable[[str], Report]] = {
    "mutmut 2 HTML": lambda text: mutmut2_html.read_html([text]),
    "mutmut 2 results": mutmut2.read_results,
    "mutmut 2 page": mutmut2_html.read_text,
    "mutmut 3 results": mutmut3.read_text,
    "cosmic-ray report": cosmic_ray.read_text,
}


class UnknownFormat(ValueError):
    """The input is no report at all, as opposed to a damaged one."""


def load_text(path: Path) -> str:
    try:
        text = decode(mutmut2_html.unwrapped(path.read_bytes()))
    except UnicodeDecodeError as error:
        raise UnknownFormat(why_not_text(error)) from None
    limit_lines([text])
    return _with_unix_lines(text)


def _with_unix_lines(text: str) -> str:
    return re.sub(r"\r\r?\n?", "\n", text) if "\r" in text else text


def is_mutmut2_html(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(4096)
        # Read more: a saved page may begin with long styles, and MHTML or a web archive is parsed whole.
        if mutmut2_html.is_wrapped(start) or "<" in decode(start, errors="replace")[:200]:
            start += file.read(_WRAPPED_WITHIN if mutmut2_html.is_wrapped(start) else _MARK_WITHIN)
    text = decode(mutmut2_html.unwrapped(start), errors="replace")
    return sniff(_with_unix_lines(text))[0] == "mutmut 2 HTML"


def sniff(text: str) -> tuple[str, int]:
    """Returns the kind of text, or "" if it is unknown, and the offset at which it starts."""
    match = _ANY_MARK.search(text, 0, _MARK_WITHIN)
    if not match or not match.lastgroup:
        return "", 0
    kind, start = list(_MARKS)[int(match.lastgroup[1:])], match.start(match.lastgroup)
    if kind == "XML" and mutmut2_html.is_html(text[start : start + _MARK_WITHIN]):
        return "mutmut 2 HTML", start
    # A bracket far down in a text does not make it JSON or XML.
    is_stray = kind in ("JSON", "XML") and text[:start].strip().count("\n") >= _MAX_TITLE_LINES
    return ("", 0) if is_stray else (kind, start)


def check_start(start: bytes) -> None:
    """Raises UnknownFormat if no report begins like this, so that the rest of a large file is not read."""
    if len(start) < START_BYTES or start.startswith(safe_sqlite.MAGIC) or mutmut2_html.is_wrapped(start):
        return
    text = _COLOUR.sub("", decode(start, errors="replace")[:_MARK_WITHIN])
    kind, at = sniff(_with_unix_lines(text))
    if not kind:
        raise UnknownFormat(f"its format is not known. {_KNOWN}")
    if kind in _OPENINGS and not re.search(_OPENINGS[kind], text[at:]):
        raise UnknownFormat(f"it is {kind} of an unknown format. {_KNOWN}")


def read_file(path: Path, head: bytes, roots: list[str]) -> Report:
    """Reads one file into a report that is not yet normalised. A reader may add to `roots`."""
    if head.startswith(safe_sqlite.MAGIC):
        return _read_database(path, head)
    with path.open("rb") as file:
        check_start(file.read(START_BYTES))
    text = load_text(path)
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    kind, start = sniff(text)
    if not kind:
        raise UnknownFormat(f"its format is not known. {_KNOWN}" if text.strip() else "it is empty")
    if kind in _TEXT_READERS:
        return _TEXT_READERS[kind](text)
    above, text = text[:start], text[start:]
    if "```" in above:
        text = text.rstrip().removesuffix("```")
    if kind == "XML":
        return _read_xml(text, roots)
    if kind == "JSON":
        if len(text) > _MARK_WITHIN and not any(f'"{key}"' in text for key in _LIST_KEYS):
            raise UnknownFormat(f"it is JSON of an unknown format. {_KNOWN}")
        document = parse_json(text)
        del text  # free the text before the report is built
        return _read_json(document, roots)
    if above.rstrip().endswith(("}]", "null]")):
        raise ValueError("its first entry is cut or damaged")
    return cosmic_ray.read_dump(text)


def _read_database(path: Path, head: bytes) -> Report:
    with safe_sqlite.open_database(path, head) as database:
        if database.tables >= mutmut2.TABLES:
            return mutmut2.read_cache(database)
        if database.tables >= cosmic_ray.TABLES:
            return cosmic_ray.read_session(database)
        if "line_bits" in database.tables:
            raise UnknownFormat(
                "it is coverage.py's data file. Give the output of `coverage xml` or `coverage json`"
            )
    raise UnknownFormat("it is an SQLite file, but neither mutmut's cache nor a session of cosmic-ray")


def _read_xml(text: str, roots: list[str]) -> Report:
    if re.match(r"<(?:!doctype\s+)?html", text, re.IGNORECASE):
        raise UnknownFormat(
            "it is HTML, but not a whole page of mutmut 2. Give the tool's JSON or XML report"
        )
    root = parse_xml(text)
    if root.tag == "coverage":
        return coverage.read_xml(root, roots)
    if root.tag not in ("testsuite", "testsuites"):
        raise UnknownFormat(f"it is XML of an unknown format, <{root.tag[:40]}>. {_KNOWN}")
    if junit.holds_only_findings(root):
        raise UnknownFormat("it is an export of findings. Give the file of `mutascope lint --report`")
    if cosmic_ray.is_xml(root):
        return cosmic_ray.read_xml(root)
    return mutmut2.read_junit(root) if mutmut2.is_junit(root) else junit.read(root)


def _read_json(document: Any, roots: list[str]) -> Report:
    if isinstance(document, dict):
        if stryker.is_report(document):
            return stryker.read(document, roots)
        if "mutationScore" in document:
            return stryker.read_bare_score(document)
        if gremlins.is_report(document):
            return gremlins.read(document)
        if coverage.is_json(document):
            return coverage.read_json(document)
        if mutmut3.is_meta(document):
            return mutmut3.read_meta(document)
        if mutmut3.is_stats(document):
            return mutmut3.read_stats(document)
    raise UnknownFormat(f"it is JSON of an unknown format. {_KNOWN}")
