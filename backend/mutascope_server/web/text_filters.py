"""A report's sentences, figures and lines of code, as pieces for the templates."""

import re
import textwrap

from mutascope.text import duration
from mutascope_server.web.highlight import ColouredText, Highlighted, into_lines

_MOST_CHARACTERS, _MOST_LINES = 2000, 12


def spans(sentence: str) -> list[tuple[bool, str]]:
    """Each stretch, after whether it stood in backticks."""
    parts = re.split(r"`([^`\n]+)`", _clipped(sentence))
    return [(bool(place % 2), part) for place, part in enumerate(parts) if part]


def code_lines(code: str, most: int = _MOST_LINES) -> list[list[ColouredText]]:
    text = textwrap.dedent(_clipped(code, _MOST_CHARACTERS * most // _MOST_LINES)).rstrip()
    lines = into_lines(Highlighted(text).pieces(0, len(text)))
    return lines[:most] + [[ColouredText("…", "comment")]] * (len(lines) > most)


def figure(value: float) -> str:
    return f"{value:.3g}"


def points(change: float) -> str:
    """Of a score."""
    return f"{change:+.1f}".replace("-", "\u2212") if abs(change) >= 0.05 else "±0"


def brief(seconds: float) -> str:
    return (
        duration(seconds)
        if seconds >= 0.9995
        else f"{1000 * seconds:.0f} ms"
        if seconds >= 0.001
        else "< 1 ms"
    )


def share(value: float) -> str:
    """Of a tolerance. What stayed inside it must not read as all of it, nor a small error as none."""
    if 0 < value < 0.001:
        return "under 0.1%"
    return "over 99%" if 0.99 < value < 1 else f"{100 * float(value):.{2 if value < 0.99 else 3}g}%"


def _clipped(text: str, most: int = _MOST_CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + "…"
