"""Writes a run's pages as files, by asking the application for them."""

import asyncio
import functools
import html
import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit

import httpx
from fastapi import FastAPI
from sqlalchemy import URL

from mutascope.errors import BadInput
from mutascope.report.model import Report
from mutascope.report.triage.marks import Mark
from mutascope.report.working_tree import HTML_MANIFEST as MANIFEST
from mutascope.text import digest_of
from mutascope_server.app import create_app
from mutascope_server.db.database import open_database, writing
from mutascope_server.runs.store.save import ensure_project, store
from mutascope_server.triage import marks
from mutascope_ui import STATIC

_RUN = "/runs/1"
_PATCH = f"{_RUN}/fix.patch"
#: `_SERVED_ONLY` pages are too many to export. Only query parameters in `_KEPT` get pages of their own.
_SERVED_ONLY = re.compile(r"/(compare|mutants/|patches/)")
_KEPT = {"page", "view", "show", "rule", "severity", "cause", "folder", "sort"}
#: Quotes in users' text are escaped, so this matches only the attributes of our own templates.
_LINK = re.compile(r' (href|src)="([/?][^"]*)"')


def write_site(report: Report, triage: Sequence[Mark], folder: Path) -> int:
    """Export the report as static pages into `folder`, and return their number. Raises BadInput."""
    earlier = _earlier_export(folder)
    with tempfile.TemporaryDirectory(prefix="mutascope-html-") as name:
        scratch, site = Path(name), Path(name, "site")
        engine = open_database(URL.create("sqlite", database=str(scratch / "run.db")))
        try:
            with writing(engine) as session:
                project = ensure_project(session, report.project or "report")
                store(session, project, report, "static")
                marks.merge(session, project.id, "", triage)
            app = create_app(engine, scratch)
            app.state.is_static = True
            shutil.copytree(STATIC, site / "static")
            count = asyncio.run(_crawl(app, site))
        finally:
            engine.dispose()
        _move(site, folder, earlier)
    return count


def _earlier_export(folder: Path) -> list[str]:
    """Return the files that an earlier export wrote, which are the only ones that may be replaced."""
    try:
        if (folder / MANIFEST).is_file():
            names = (folder / MANIFEST).read_text(errors="replace").split()
            return [name for name in names if re.fullmatch(r"(static/(css/|js/)?)?\w[\w.-]*", name)]
        if folder.exists() and os.listdir(folder):
            raise BadInput(f"{folder} holds other files. Name an empty folder, or that of an earlier export.")
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}.") from None
    return []


def _move(site: Path, folder: Path, earlier: list[str]) -> None:
    names = sorted(path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file())
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MANIFEST).write_text("\n".join(names))
        for name in earlier:
            (folder / name).unlink(missing_ok=True)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(site / name, folder / name)
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}.") from None


async def _crawl(app: FastAPI, site: Path) -> int:
    names, pending = {_RUN: "index.html"}, deque([_RUN])

    def relinked(here: str, found: re.Match[str]) -> str:
        target = urlsplit(urljoin(here, html.unescape(found[2])))
        if target.path.startswith("/static/"):
            return f' {found[1]}="{target.path[1:]}"'
        if not (address := _canonical(target.path, target.query)):
            return ""
        if address not in names:
            words = re.sub(r"[^A-Za-z0-9]+", "-", unquote(address.removeprefix(_RUN))).strip("-")
            suffix = "patch" if target.path == _PATCH else "html"
            names[address] = f"{words[-80:].lstrip('-') or 'run'}-{digest_of(address)[:8]}.{suffix}"
            pending.append(address)
        fragment = html.escape(f"#{target.fragment}") if target.fragment else ""
        return f' href="{names[address]}{fragment}"'

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        while pending:
            here = pending.popleft()
            page = await client.get(here)
            if page.is_error:
                raise BadInput(f"The page {here} of this report cannot be written: error {page.status_code}.")
            if names[here].endswith(".patch"):
                (site / names[here]).write_bytes(page.content)
            else:
                text = _LINK.sub(functools.partial(relinked, here), page.text)
                (site / names[here]).write_bytes(text.encode())
    return sum(name.endswith(".html") for name in names.values())


def _canonical(path: str, query: str) -> str | None:
    rest = path.removeprefix(_RUN)
    if rest == path or rest[:1] not in ("", "/") or _SERVED_ONLY.match(rest):
        return None
    kept = {name: value for name, value in parse_qsl(query) if name in _KEPT}
    # A file gets three pages: its survivors in two views, and all its mutants.
    if rest.startswith("/files/"):
        is_all = kept.get("show", "survivors") not in ("survivors", "survived", "no-coverage")
        kept = {"show": "all"} if is_all else {"view": "compact"} if kept.get("view") == "compact" else {}
    elif path == _PATCH:
        kept = dict(parse_qsl(query))
    elif rest.startswith("/groups/"):
        kept = {"page": kept.get("page", "1")}
    kept = {name: value for name, value in kept.items() if (name, value) != ("page", "1")}
    return f"{path}?{urlencode(sorted(kept.items()))}" if kept else path
