"""The Jinja environment and what templates may call."""

import shlex
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mutascope import __version__
from mutascope.report.model import THRESHOLDS, percent, score
from mutascope.text import duration, headline, plural, storable
from mutascope_server.pages.groups import BY_STATUS, FILTERS, VERDICTS
from mutascope_ui import TEMPLATES

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals.update(
    version=__version__, VERDICTS=VERDICTS, FILTERS=FILTERS, BY_STATUS=BY_STATUS, THRESHOLDS=THRESHOLDS
)
_ENVIRONMENT.filters.update(
    duration=duration,
    headline=headline,
    number="{:,}".format,
    percent=percent,
    plural=plural,
    runs_of_change=partial(groupby, key=attrgetter("is_changed")),
    score=score,
    segment=partial(quote, safe=""),
    shell=shlex.quote,
)


def render(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(storable(_ENVIRONMENT.get_template(template).render(context)), status)
