"""The score as a small SVG picture."""

import math

from mutascope.report.model import THRESHOLDS, Report, percent
from mutascope.report.sections.estimate import Estimate

_LABEL, _LABEL_WIDTH = "mutation score", 96
_CHARACTER_WIDTH, _PADDING = 8, 6

# The SVG has no inline style, since a page's content security policy may forbid that.
_SVG = """\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" viewBox="0 0 {width} 20" \
role="img" aria-label="{label}: {value}">
<title>{label}: {value}</title>
<rect width="{width}" height="20" rx="3" fill="{colour}"/>
<path d="M3 0H{split}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3z" fill="#424a53"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">
<text x="{label_middle}" y="14">{label}</text>
<text x="{value_middle}" y="14">{value}</text>
</g>
</svg>
"""


def badge(score: float | None, estimate: Estimate | None = None, uncommitted: bool = False) -> bytes:
    """Draws the badge. It shows the score as text too, so it does not depend on colour."""
    if estimate:
        value, colour = estimate.interval, _colour(estimate.low)
    elif score is None or not math.isfinite(score):
        value, colour = "unknown", "#656d76"
    else:
        value, colour = percent(score), _colour(score)
    if uncommitted:
        value += " uncommitted"
    value_width = _CHARACTER_WIDTH * len(value) + _PADDING
    return _SVG.format(
        label=_LABEL,
        value=value,
        colour=colour,
        width=_LABEL_WIDTH + value_width,
        split=_LABEL_WIDTH,
        label_middle=_LABEL_WIDTH // 2,
        value_middle=_LABEL_WIDTH + value_width // 2,
    ).encode()


def _colour(score: float) -> str:
    if score >= THRESHOLDS["high"]:
        return "#1a7f37"
    return "#9a6700" if score >= THRESHOLDS["low"] else "#cf222e"


def render(report: Report) -> bytes:
    return badge(report.score, report.estimate, report.uncommitted)
