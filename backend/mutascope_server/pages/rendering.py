"""The Jinja environment and what templates may call."""

import shlex
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mutascope import __version__
from mutascope.report.causes import CAUSES
from mutascope.report.findings import RULES
from mutascope.report.model import THRESHOLDS, percent
from mutascope.report.optimizers import RESULTS
from mutascope.text import duration, headline, plural, storable
from mutascope_server.access import csrf
from mutascope_server.pages import prose
from mutascope_server.pages.groups import BY_STATUS, FILTERS, VERDICTS
from mutascope_server.store.rows import group_key
from mutascope_ui import TEMPLATES

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals.update(
    version=__version__,
    VERDICTS=VERDICTS,
    FILTERS=FILTERS,
    BY_STATUS=BY_STATUS,
    THRESHOLDS=THRESHOLDS,
    RESULTS=RESULTS,
    CAUSES=CAUSES,
    RULES=RULES,
    group_key=group_key,
)
_ENVIRONMENT.filters.update(
    code_lines=prose.code_lines,
    duration=duration,
    figure=prose.figure,
    headline=headline,
    number="{:,}".format,
    percent=percent,
    plural=plural,
    runs_of_change=partial(groupby, key=attrgetter("is_changed")),
    segment=partial(quote, safe=""),
    share=prose.share,
    shell=shlex.quote,
    spans=prose.spans,
)


def render(template: str, status: int = 200, request: Request | None = None, **context: Any) -> HTMLResponse:
    context["visitor"] = getattr(request.state, "caller", None) if request else None
    context["csrf_token"] = lambda: csrf.form_token(request) if request else ""
    response = HTMLResponse(storable(_ENVIRONMENT.get_template(template).render(context)), status)
    if request and (key := getattr(request.state, "new_cookie", None)):
        csrf.set_cookie(request, response, key)
    return response
