"""The Jinja environment, with the filters and functions that templates may call."""

import json
import re
import shlex
import textwrap
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlalchemy import select
from sqlalchemy.orm import object_session

from mutascope import __version__
from mutascope.report.causes import CAUSES
from mutascope.report.finding_groups import repeats, severities_text
from mutascope.report.model import DISMISSING, SURVIVORS, THRESHOLDS, covered_score, estimate_text, percent
from mutascope.report.sections import remedies
from mutascope.report.sections.evidence import LEVELS
from mutascope.report.sections.findings import RULES
from mutascope.report.sections.optimizers import RESULTS
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import STATES, can_mark
from mutascope.text import digest_of, duration, headline, plural, storable
from mutascope_server.auth import csrf
from mutascope_server.auth.roles import Right
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.runs import scope
from mutascope_server.runs.pages.verdicts import BY_STATUS, FILTERS, segments
from mutascope_server.runs.store.mutant_rows import group_key
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.runs.tables import Run
from mutascope_server.web import flash
from mutascope_server.web.addresses import address_of, login_address, site_url
from mutascope_server.web.highlight import ColouredText, Highlighted, into_lines
from mutascope_ui import STATIC, TEMPLATES

_MOST_CHARACTERS, _MOST_LINES = 2000, 12


def spans(sentence: str) -> list[tuple[bool, str]]:
    """Split a sentence at its backticks, into pairs of whether the part is code and its text."""
    parts = re.split(r"`([^`\n]+)`", _clipped(sentence))
    return [(bool(place % 2), part) for place, part in enumerate(parts) if part]


def placeholders(command: str) -> list[tuple[bool, str]]:
    """Split a command at its `<NAME>` parts, into pairs of whether the part is one and its text."""
    return [(bool(place % 2), part) for place, part in enumerate(re.split(r"<([A-Z]+)>", command)) if part]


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


def _static_digest() -> str:
    """Hash the static files for their URLs, so that browsers fetch them again after an upgrade."""
    return digest_of(*(path.read_bytes() for path in sorted(STATIC.rglob("*.*"))))[:10]


def _open_job(run: Run) -> Job | None:
    """Return the job that is still adding verdicts to this run, if any."""
    session = object_session(run)
    if run.complete or not session:
        return None
    return session.scalar(select(Job).where(Job.run_id == run.id, Job.state.in_(OPEN)))


_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(
    version=_static_digest(),
    release=__version__,
    STATES=STATES,
    can_mark=can_mark,
    SURVIVORS=SURVIVORS,
    DISMISSING=DISMISSING,
    TRIAGE_FILE=triage_file.NAME,
    Right=Right,
    covered_score=covered_score,
    estimate_of=estimate_of,
    estimate_text=estimate_text,
    open_job=_open_job,
    FILTERS=FILTERS,
    BY_STATUS=BY_STATUS,
    THRESHOLDS=THRESHOLDS,
    RESULTS=RESULTS,
    CAUSES=CAUSES,
    LEVELS=LEVELS,
    RULES=RULES,
    repeats=repeats,
    severities_text=severities_text,
    REMEDIES=remedies.KINDS,
    CAVEAT=remedies.CAVEAT,
    group_key=group_key,
    caveats=scope.caveats,
    uncommitted_text=scope.uncommitted_text,
)
_ENVIRONMENT.filters.update(
    code_lines=code_lines,
    duration=duration,
    figure=figure,
    headline=headline,
    number="{:,}".format,
    percent=percent,
    plural=plural,
    runs_of_change=partial(groupby, key=attrgetter("is_changed")),
    segment=partial(quote, safe=""),
    segments=segments,
    share=share,
    shell=shlex.quote,
    spans=spans,
    quoted=json.dumps,
    zip=lambda one, other: list(zip(one, other, strict=False)),
    points=points,
    placeholders=placeholders,
    brief=brief,
)


def render(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    context["visitor"] = getattr(request.state, "caller", None)
    context["is_static"], context["site"] = request.app.state.is_static, site_url(request)
    context["csrf_token"] = lambda: csrf.form_token(request)
    context["flash"] = shown = flash.read(request)
    context["login_url"] = login_address(address_of(request) if request.method == "GET" else "/")
    response = HTMLResponse(storable(_ENVIRONMENT.get_template(template).render(context)), status)
    if shown.page:
        response.delete_cookie(flash.COOKIE)
    if key := getattr(request.state, "new_cookie", None):
        csrf.set_cookie(request, response, key)
    return response
