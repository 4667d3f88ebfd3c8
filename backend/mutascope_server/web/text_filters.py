"""Jinja filters that format a report's sentences, numbers and code."""

import re
import textwrap

from mutascope.text import duration
from mutascope_server.web.highlight import ColouredText, Highlighted, into_lines

_MOST_CHARACTERS, _MOST_LINES = 2000, 12


def spans(sentence: str) -> list[tuple[bool, str]]:
    """Split a sentence at its backticks, into pairs of whether the part is code and its text."""
    parts = re.split(r"`([^`\n]+)`", _clipped(sentence))
    return [(bool(place % 2), part) for place, part in enumerate(parts) if part]


def code_lines(code: str, most: int = _MOST_LINES) -> list[list[ColouredText]]:
    text = textwrap.dedent(_clipped(code, _MOST_CHARACTERS * most // _MOST_LINES)).rstrip()
    lines = into_lines(Highlighted(text).pieces(0, len(text)))
    return [*lines[:most], [ColouredText("…", "comment")]] if len(lines) > most else lines


def figure(value: float) -> str:
    return f"{value:.3g}"


def points(change: float) -> str:
    """Format a change of score, in percentage points."""
    return f"{change:+.1f}".replace("-", "\u2212") if abs(change) >= 0.05 else "±0"


def brief(seconds: float) -> str:
    if seconds >= 0.9995:
        return duration(seconds)
    return f"{1000 * seconds:.0f} ms" if seconds >= 0.001 else "< 1 ms"


def share(value: float) -> str:
    """Format the share of a tolerance that was used. It is never rounded to 0% or up to 100%."""
    if 0 < value < 0.001:
        return "under 0.1%"
    return "over 99%" if 0.99 < value < 1 else f"{100 * float(value):.{2 if value < 0.99 else 3}g}%"


def _clipped(text: str, most: int = _MOST_CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + "…"
