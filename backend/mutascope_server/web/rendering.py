"""The Jinja environment and what templates may call."""

import json
import shlex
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
from mutascope.report.model import DISMISSING, SURVIVORS, THRESHOLDS, covered_score, percent
from mutascope.report.sections import remedies
from mutascope.report.sections.findings import RULES
from mutascope.report.sections.optimizers import RESULTS
from mutascope.report.triage import file as triage_file
from mutascope.report.triage.marks import STATES, can_mark
from mutascope.text import digest_of, duration, headline, plural, storable
from mutascope_server.auth import csrf
from mutascope_server.auth.roles import Right
from mutascope_server.jobs.tables import OPEN, Job
from mutascope_server.runs.pages.status_groups import BY_STATUS, FILTERS, VERDICTS, segments
from mutascope_server.runs.store.mutant_rows import group_key
from mutascope_server.runs.store.run_columns import estimate_of
from mutascope_server.runs.tables import Run
from mutascope_server.web import text_filters
from mutascope_ui import STATIC, TEMPLATES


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
    open_job=_open_job,
    VERDICTS=VERDICTS,
    FILTERS=FILTERS,
    BY_STATUS=BY_STATUS,
    THRESHOLDS=THRESHOLDS,
    RESULTS=RESULTS,
    CAUSES=CAUSES,
    RULES=RULES,
    REMEDIES=remedies.KINDS,
    CAVEAT=remedies.CAVEAT,
    group_key=group_key,
)
_ENVIRONMENT.filters.update(
    code_lines=text_filters.code_lines,
    duration=duration,
    figure=text_filters.figure,
    headline=headline,
    number="{:,}".format,
    percent=percent,
    plural=plural,
    runs_of_change=partial(groupby, key=attrgetter("is_changed")),
    segment=partial(quote, safe=""),
    segments=segments,
    share=text_filters.share,
    shell=shlex.quote,
    spans=text_filters.spans,
    quoted=json.dumps,
    zip=lambda one, other: list(zip(one, other, strict=False)),
    points=text_filters.points,
    brief=text_filters.brief,
)


def render(template: str, status: int = 200, request: Request | None = None, **context: Any) -> HTMLResponse:
    context["visitor"] = getattr(request.state, "caller", None) if request else None
    context["is_static"] = bool(request and request.app.state.is_static)
    context["csrf_token"] = lambda: csrf.form_token(request) if request else ""
    response = HTMLResponse(storable(_ENVIRONMENT.get_template(template).render(context)), status)
    if request and (key := getattr(request.state, "new_cookie", None)):
        csrf.set_cookie(request, response, key)
    return response
