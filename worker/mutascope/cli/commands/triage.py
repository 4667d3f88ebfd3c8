"""The command `mutascope triage`, which marks survivors and lists the marks."""

import contextlib
import functools
import getpass
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from mutascope import git
from mutascope.cli import options
from mutascope.errors import BadInput
from mutascope.report import folder
from mutascope.report.model import SURVIVORS, Mutant, Report, Status
from mutascope.report.triage import file, updates
from mutascope.report.triage.marks import Mark, checked_note
from mutascope.report.triage.updates import MarkCondition
from mutascope.syntax.source import SourceFile, Unreadable
from mutascope.text import headline, plural, printable, storable

_NONE = "none"


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "--as",
    "state",
    type=click.Choice(["equivalent", "accepted", "to-fix", _NONE]),
    help="The state to give them. `none` takes their marks away.",
)
@click.option("--note", metavar="TEXT", help="The reason. [default: the note that a mark has]")
@click.option(
    "--prune", is_flag=True, help="Remove the marks whose function has changed or whose survivor is gone."
)
@options.project_option
def triage(ids: Sequence[str], state: str | None, note: str | None, prune: bool, path: Path) -> None:
    """Mark survivors in mutascope-triage.json, or list the marks.

    Those marked as equivalent or accepted count in no gate. An ID may be shortened while it stays unique.
    """
    if not path.is_dir():
        raise BadInput(f"{path} is not a folder.")
    if prune and (ids or state):
        raise BadInput("--prune takes no ID and no --as.")
    if bool(ids) != bool(state) or "" in ids:
        raise BadInput(
            "To mark survivors, give both their ids and --as, as in `triage 3f2a --as equivalent`."
        )
    if note is not None and state in (None, _NONE):
        raise BadInput("--note goes with --as equivalent, accepted or to-fix.")
    if state == _NONE:
        _clear(path, ids)
    elif state:
        _mark(path, ids, state, note)
    elif prune:
        _prune(path)
    else:
        _print_marks(path)


def _mark(project: Path, prefixes: Sequence[str], state: str, note: str | None) -> None:
    marks, note = file.read(project), note and checked_note(note)
    by, at = _user(project), f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    done: dict[str, str] = {}
    for report, found in _found(project, prefixes):
        for mutant in found.values():
            if mutant.status not in SURVIVORS:
                raise BadInput(f"Only a survivor can be marked, and {mutant.id} is {mutant.status}.")
        ids = {mutant.id for mutant in found.values()}
        with_files = file.with_marked_files(report, project, marks)
        marks = updates.decided(marks, with_files, ids, state, note, by, at)
        done |= {prefix: mutant.id for prefix, mutant in found.items()}
    if missing := [prefix for prefix in prefixes if prefix not in done]:
        raise BadInput(f"No run in {project.absolute()} has tested a mutant {missing[0]!r}.")
    file.write(project, marks)
    survivors = plural(len({*done.values()}), "survivor")
    click.echo(printable(f"Marked {survivors} as {state} in {project / file.NAME}."))


def _clear(project: Path, prefixes: Sequence[str]) -> None:
    """Remove marks. An id is also looked up in the triage file, because its mutant may no longer exist."""
    marks = before = file.read(project)
    rest = set(prefixes)
    for report, found in _found(project, prefixes):
        ids = {mutant.id for mutant in found.values()}
        marks = updates.cleared(marks, file.with_marked_files(report, project, marks), ids)
        rest -= found.keys()
    for prefix in sorted(rest):
        ids = {mark.mutant for mark in before if mark.mutant.startswith(prefix)}
        if not ids:
            raise BadInput(f"Neither a run in {project.absolute()} nor a mark has a mutant {prefix!r}.")
        folder.refuse_several(prefix, len(ids))
        marks = [mark for mark in marks if mark.mutant not in ids]
    if marks != before:
        file.write(project, marks)
    click.echo(f"Removed {plural(len(before) - len(marks), 'mark')}.")


def _prune(project: Path) -> None:
    marks, report = file.read(project), _last_run(project)
    if report is None or not updates.is_whole(report):
        raise BadInput(
            "--prune needs a last run that has tested all mutants of this code. Use `mutascope run`."
        )
    report = file.with_marked_files(report, project, marks)
    found = _conditions(project, marks, report)
    valid = (each for each in marks if found[each] in (MarkCondition.HOLDS, MarkCondition.NOT_TESTED))
    kept = updates.with_new_paths(valid, report)
    if kept != marks:
        file.write(project, kept)
    click.echo(f"Removed {plural(len(marks) - len(kept), 'mark')}, and kept {len(kept):,}.")


def _print_marks(project: Path) -> None:
    if not (marks := file.read(project)):
        click.echo("There are no marks. Make one with `mutascope triage ID --as equivalent --note TEXT`.")
        return
    report = file.with_marked_files(_last_run(project) or Report(complete=False), project, marks)
    found = _conditions(project, marks, report)
    for each in marks:
        place = f"{each.path}:{each.line}" if each.line else each.path
        if each.function:
            place += f" in {each.function}"
        edit = f"{each.original or '(nothing)'} -> {each.replacement or '(nothing)'}"
        shown_edit = edit if each.original or each.replacement else ""
        facts = f"{found[each]:11}", f"{each.state:10}", each.mutant, place, shown_edit
        click.echo(_row("  ".join(filter(None, facts))))
        author = ", ".join(filter(None, (each.by, each.at[:10])))
        if author or each.note:
            click.echo(_row(f"{'':13}{': '.join(filter(None, (author, each.note)))}"))
    counts = Counter(found.values())
    tally = ", ".join(f"{each} {counts[each]:,}" for each in MarkCondition if counts[each])
    click.echo(f"{plural(len(marks), 'mark')}: {tally}.")


def _row(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _conditions(project: Path, marks: list[Mark], report: Report) -> dict[Mark, MarkCondition]:
    @functools.cache
    def is_stale(path: str) -> bool:
        if path not in report.files:
            return os.path.exists(project / path)
        try:
            return SourceFile.read(project, path).text != report.files[path].source
        except Unreadable:
            return True

    return updates.conditions(marks, report, is_stale)


def _last_run(project: Path) -> Report | None:
    """Another branch's run is not used, since a survivor of this code may be killed or missing there."""
    from mutascope.engine.project.checkout import run_of_checkout

    with contextlib.suppress(BadInput):
        return run_of_checkout(project, folder.is_main_run, "").report
    return None


def _found(project: Path, prefixes: Sequence[str]) -> Iterator[tuple[Report, dict[str, Mutant]]]:
    """Look up each id prefix in the newest run that judged it. Yield each such run with its matches."""
    wanted = set(prefixes)
    for report in folder.readable_runs(project):
        lengths = set(map(len, wanted))
        found: dict[str, Mutant] = {}
        counts: Counter[str] = Counter()
        for _, mutant in report.mutants():
            for prefix in {mutant.id[:length] for length in lengths} & wanted:
                counts[prefix] += 1
                found |= {prefix: mutant} if mutant.status is not Status.PENDING else {}
        for prefix, count in counts.items():
            folder.refuse_several(prefix, count)
        if found:
            yield report, found
        wanted -= found.keys()
        if not wanted:
            return


def _user(project: Path) -> str:
    name = git.line(project, "config", "user.name") or ""
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        name = name or getpass.getuser()
    return headline(storable(name))
