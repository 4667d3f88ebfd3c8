"""The marks that `mutascope review` goes by, and which of them the change itself brings."""

from collections.abc import Collection
from pathlib import Path

from mutascope import git
from mutascope.errors import BadInput
from mutascope.report.model import Report
from mutascope.report.triage import file
from mutascope.report.triage.marks import Mark, dismissed, standings_in
from mutascope.text import plural


def set_aside(
    project: Path, marks: Collection[Mark], head: Report, base: Report | None
) -> tuple[set[str], list[str]]:
    """The survivors' ids, and a note if the author of the change has excused some."""
    head = file.with_marked_files(head, project, marks)
    if not (ids := dismissed(standings_in(head, marks))):
        return ids, []
    ref = head.changes.get("base") or (base and base.commit)
    if not ref or not (commit := git.commit_of(project, ref)):
        return ids, [f"Whether this change adds marks to `{file.NAME}` is not known without its merge base."]
    try:
        before = file.parse(git.ask(project, "cat-file", "blob", f"{commit}:./{file.NAME}") or b"", file.NAME)
    except BadInput:  # the change may be the one that mends it
        before = []
    added = len(ids - dismissed(standings_in(head, before)))
    return ids, [f"This change itself sets {plural(added, 'survivor')} aside in `{file.NAME}`."] * bool(added)
